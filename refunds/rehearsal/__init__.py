"""`refund-desk rehearse`: the real adapter and worker, with faults, on a test account."""
