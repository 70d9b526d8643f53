# yaml-language-server: $schema=/usr/share/wicket/schemas/gateway.schema.json
# Name your servers here, then: systemctl enable --now wicket
# The keys are in /usr/share/doc/wicket/docs/configuration.md.
servers:
  main:
    url: http://127.0.0.1:3000/mcp
    policy: policy.yaml
