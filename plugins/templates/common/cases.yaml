# Run with: wicket test cases.yaml
plugins:
  - use: ./{{name}}.wasm
    config: {forbidden: ["rm -rf", "mkfs"]}

cases:
  - name: a harmless command runs
    tool: shell
    arguments: {command: ls -l}
    expect: allowed

  - name: so does a call without a command
    tool: status
    expect: allowed

  - name: a forbidden command is denied
    tool: shell
    arguments: {command: sudo mkfs /dev/sda}
    expect: {outcome: denied, rule: forbidden-command, message: mkfs}

  - name: a command that is not a string is denied
    tool: shell
    arguments: {command: [rm, -rf, /]}
    expect: {outcome: denied, rule: unreadable}

  - name: denied calls cost nothing, so 28 of the minute's 30 are left
    tool: status
    repeat: 28
    expect: allowed

  - name: the next must wait
    tool: status
    expect: {outcome: limited, rule: pace}

  - name: and runs later
    tool: status
    after: 2m
    expect: allowed
