"""The compiled path: trace a scalar function once, then replay it in vector kernels.

Read it in this order: trace, passes, schedule, kernels, driver. docs/architecture.md has the map.
"""
