"""Pictures of microbp's graphs: diagrams, the walkthrough page, the terminal stepper and plots."""
