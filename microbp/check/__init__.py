"""Is a gradient right (`gradcheck`), and is it healthy (`diagnose`)?"""
