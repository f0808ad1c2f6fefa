"""What ccs remembers. All SQL is here, and each table has one module that owns it.

| Module      | Owns                          |
|-------------|-------------------------------|
| `sessions`  | sessions, notes, epochs       |
| `events`    | events                        |
| `messages`  | messages                      |
| `alerts`    | alerts                        |
| `relays`    | relays, rounds, unattended    |
| `questions` | questions, letters            |
| `hub`       | the hub's plain files         |
"""
