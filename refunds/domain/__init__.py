"""Every rule that can move money, as pure functions: values and the time in, a decision out.

Read it in this order:

1. What there is: `money`, `identity`, `states`, `evidence`, `rows`, `payment`.
2. Asking and approving: `intent`, `rights`, `approval`, `approval_rules`, `limits`, `concerns`,
   `decisions`, `approvers`.
3. Paying once: `sending` (start at `next_action`), `proof`, `findings`, `restores`, `skew`.
4. When to call a provider: `schedule`, `circuit_breaker`, `merchants`.
5. What is owed: `balance`, `adjustments`, `debt_entries`, `balance_cases`.
6. What follows: `journal`, `cases`, `case_rules`, `closing`, and the `actions` that a page offers.

`errors`, `text` and `customers` serve the rest.
"""
