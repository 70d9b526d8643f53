plugins:
  - use: ./token-bucket.wasm
    config: {capacity: 3, refill_seconds: 10}
    permit: {store: true}

cases:
  - {name: a new bucket is full, tool: search, repeat: 3, expect: allowed}
  - {name: then it is empty, tool: search, expect: {outcome: denied, rule: empty, message: in 10 s}}
  - {name: each grant has its own, tool: search, grant: other, expect: allowed}

  - {name: part of a token is not enough, tool: search, after: 9s, expect: {outcome: denied, message: in 1 s}}
  - {name: a token is earned, tool: search, after: 5s, expect: allowed}
  - {name: time left over counts towards the next, tool: search, expect: {outcome: denied, message: in 6 s}}

  - {name: it fills, tool: search, after: 1h, repeat: 3, expect: allowed}
  - {name: but only to its capacity, tool: search, expect: denied}

  - {name: one call pays once, tool: search, after: 20s, id: again, repeat: 5, expect: allowed}
  - {name: which leaves the second token, tool: search, expect: allowed}
  - {name: a call that is denied has not paid, tool: search, id: late, repeat: 2, expect: denied}
  - {name: a call that has paid needs no token, tool: search, id: again, expect: allowed}
