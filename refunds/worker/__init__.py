"""Claims due refunds, and carries out what the domain decides."""
