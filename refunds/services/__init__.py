"""All that can be done to a refund. Each checks the actor's role, so no entry point can forget."""
