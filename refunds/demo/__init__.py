"""The demo: the real desk on simulated providers, in a home that ends with it."""
