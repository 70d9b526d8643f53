# yaml-language-server: $schema=/usr/share/wicket/schemas/policy.schema.json
# This denies every call. List the tools to allow, or have `wicket scan` write a policy.
default: deny
tools: {}
