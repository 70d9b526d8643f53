# For @modelcontextprotocol/server-memory 2026.8.31 (npm). Model-reviewed.
#
# It cannot stop:
# - False facts, secrets or instructions from being stored, and read back in later conversations.
# - One entity from holding a great deal of text.
version: 1
default: deny

x-writes: &writes {name: writes, counter: writes, max: 150, window: 5m, scope: grant}
x-fewer: &fewer Add at most 50 in one call
x-forgetting: &forgetting
  name: forget
  action: require_approval
  reason: This deletes stored knowledge, and the server keeps no copy.

tools:
  read_graph: {}
  search_nodes: {}
  open_nodes: {}

  create_entities:
    deny_if:
      - name: few entities
        conditions: [{path: args.entities.50, op: exists, value: true}]
        on_deny: *fewer
      - name: few first observations
        conditions: [{path: args.entities.*.observations.50, op: exists, value: true}]
        on_deny: *fewer
    limits: [*writes]
  create_relations:
    deny_if:
      - name: few relations
        conditions: [{path: args.relations.50, op: exists, value: true}]
        on_deny: *fewer
    limits: [*writes]
  add_observations:
    deny_if:
      - name: few observations
        conditions: [{path: args.observations.50, op: exists, value: true}]
        on_deny: *fewer
      - name: few contents
        conditions: [{path: args.observations.*.contents.50, op: exists, value: true}]
        on_deny: *fewer
    limits: [*writes]

  delete_entities: {rules: [*forgetting]}
  delete_relations: {rules: [*forgetting]}
  delete_observations: {rules: [*forgetting]}

resources:
  memory://knowledge-graph: {}
