"""A seeded simulation of the real code, on real PostgreSQL and the simulated providers."""
