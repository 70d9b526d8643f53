# What the plugin decides with no service to consult: it is not permitted any host here.
plugins:
  - use: ./ticket-approval.wasm
    config: {url: "http://127.0.0.1/tickets", tools: [issue_refund]}

cases:
  - name: other tools need no ticket
    tool: list_orders
    expect: allowed
  - name: without a ticket, a person decides
    tool: issue_refund
    arguments: {cents: 100}
    expect: {outcome: asked, rule: no-ticket}
  - name: an id cannot choose another path
    tool: issue_refund
    arguments: {cents: 100, ticket: ../OPS-1}
    expect: {outcome: asked, rule: no-ticket}
  - name: a ticket that cannot be checked approves nothing
    tool: issue_refund
    arguments: {cents: 100, ticket: OPS-1}
    expect: {outcome: asked, rule: service-unavailable}
  - name: two spellings of the argument
    tool: issue_refund
    arguments: {ticket: OPS-1, Ticket: OPS-2}
    expect: {outcome: denied, rule: unreadable}
