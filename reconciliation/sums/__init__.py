"""Sums by day and month, so that the overview, balances and payouts need not read every row.

`stored.read` is never out of date: a day that has changed since it was summed is added up afresh.
"""
