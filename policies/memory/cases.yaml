policy: policy.yaml
x-many: &many [
  a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a,
  a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a,
  a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a, a,
  ]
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
  - name: a burst of 150
    tool: add_observations
    arguments: {observations: [{entityName: api, contents: [uses TLS]}]}
    after: 10m
    repeat: 150
    expect: allowed
  - name: a runaway loop
    tool: add_observations
    arguments: {observations: [{entityName: api, contents: [uses TLS]}]}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}

  # The other lists, and the other way to forget.
  - {tool: create_entities, arguments: {entities: [{observations: *many}]}, after: 10m, expect: {outcome: denied, rule: few first observations}}
  - {tool: create_relations, arguments: {relations: *many}, expect: {outcome: denied, rule: few relations}}
  - {tool: add_observations, arguments: {observations: *many}, expect: {outcome: denied, rule: few observations}}
  - {tool: add_observations, arguments: {observations: [{contents: *many}]}, expect: {outcome: denied, rule: few contents}}
  - {tool: delete_relations, expect: {outcome: asked, rule: forget}}

  # These tools share the limit on writes.
  - {tool: create_relations, after: 10m, repeat: 150, expect: allowed}
  - {tool: create_entities, expect: {outcome: limited, rule: writes}}
  - {tool: create_relations, expect: {outcome: limited, rule: writes}}
  - {tool: add_observations, expect: {outcome: limited, rule: writes}}
