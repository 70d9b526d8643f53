policy: policy.yaml
cases:
  - tool: get_current_time
    arguments: {timezone: America/Argentina/Buenos_Aires}
    expect: allowed
  - tool: get_current_time
    arguments: {timezone: ../../etc/passwd}
    expect: {outcome: denied, rule: zone name}
  - tool: convert_time
    arguments: {source_timezone: UTC, time: "09:30", target_timezone: Etc/GMT+3}
    expect: allowed
  - tool: convert_time
    arguments: {source_timezone: UTC, time: "09:30", target_timezone: /etc/passwd}
    expect: {outcome: denied, rule: zone names}
  - name: 120 in a minute
    tool: get_current_time
    arguments: {timezone: UTC}
    after: 2m
    repeat: 120
    expect: allowed
  - name: a runaway loop
    tool: get_current_time
    arguments: {timezone: UTC}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}
