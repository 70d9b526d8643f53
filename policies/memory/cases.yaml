policy: policy.yaml
cases:
  - tool: search_nodes
    arguments: {query: deploy}
    expect: allowed
  - {name: the graph as a resource, resource: "memory://knowledge-graph", expect: allowed}
  - tool: create_entities
    arguments: {entities: [&e {name: api, entityType: service, observations: []}]}
    expect: allowed
  - name: 51 in one call
    tool: create_entities
    arguments:
      entities: [
        *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e,
        *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e,
        *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e, *e,
        ]
    expect: {outcome: denied, rule: few entities}
  - tool: delete_entities
    arguments: {entityNames: [api]}
    expect: {outcome: asked, rule: forget}
  - tool: delete_observations
    arguments: {deletions: []}
    expect: {outcome: asked, rule: forget}
  - name: 30 in a minute
    tool: add_observations
    arguments: {observations: [{entityName: api, contents: [uses TLS]}]}
    after: 2m
    repeat: 30
    expect: allowed
  - name: a runaway loop
    tool: add_observations
    arguments: {observations: [{entityName: api, contents: [uses TLS]}]}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}
