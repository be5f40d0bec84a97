"""Every rule that can move money, as pure functions: values and the time in, a decision out.

Read it in this order:

1. What there is: `money`, `identity`, `states`, `evidence`, `rows`, `payment`.
2. Asking and approving: `intent`, `reasons`, `rights`, `approval`, `approval_rules`, `limits`,
   `concerns`, `refusals`, `decisions`, `approvers`.
3. Paying once: `sending` (start at `next_action`), `proof`, `findings`, `repairs`, `replacing`,
   `restores`, `skew`.
4. When to call a provider: `schedule`, `circuit_breaker`, `merchants`.
5. What is owed: `balance`, `adjustments`, `balance_cases`.
6. The books: `journal`, `debt_entries`, `costs`, `outside`.
7. What people see: `queue_groups`, `cases`, `case_rules`, `next_steps`, `closing`, `risk`,
   `events`, and the `actions` on a page.

`errors`, `text`, `customers` and `search` serve the rest.
"""
