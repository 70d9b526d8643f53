# One regex rule and one quota. The quota slides, which costs the store more than a fixed
# window, and is too high to be reached.
version: "1"
tools:
  search:
    rules:
      - name: plain queries
        conditions: [{path: args.query, op: regex, value: "^[a-z0-9 ]{1,64}$"}]
        on_deny: Queries are lower-case words
      - name: pace
        rate_limit: {max: 1000000000, window: 60}
