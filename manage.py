#!/usr/bin/env python
"""The same as the installed `refund-desk` command."""

from refunds.project.cli import main

if __name__ == "__main__":
    main()
