# A baseline for any server, by the category that the gateway gives each tool.
#
# It cannot stop:
# - A tool that is put in too mild a category. Check with `wicket scan`, and correct it with the
#   server's `categories` key.
# - A command in an argument whose name is not below. `wicket scan -o` reads each tool's schema.
# - A read tool from showing secrets, or from carrying them out in a URL.
version: 1
default: deny

# A batch carries other calls, which these rules would not see.
x-batch: &batch
  name: runs other tools
  action: require_approval
  reason: This call carries other calls, which the policy has not checked.
  conditions:
    - any_of:
        - {path: args.tool, op: exists}
        - {path: args.tool_name, op: exists}
        - {path: args.toolName, op: exists}
        - {path: args.tool_calls, op: exists}
        - {path: args.calls, op: exists}
        - {path: args.operations, op: exists}

categories:
  read: {}
  write:
    rules: [*batch]
    limits: [{name: writes, max: 150, window: 5m, scope: grant}]
  execute:
    rules:
      - name: runs what it is given
        action: require_approval
        reason: This call runs a command, code or a statement, which can do whatever the server can.
        conditions:
          - any_of:
              - {path: args.command, op: exists}
              - {path: args.commands, op: exists}
              - {path: args.cmd, op: exists}
              - {path: args.command_line, op: exists}
              - {path: args.commandLine, op: exists}
              - {path: args.shell, op: exists}
              - {path: args.script, op: exists}
              - {path: args.code, op: exists}
              - {path: args.source, op: exists}
              - {path: args.expression, op: exists}
              - {path: args.function, op: exists}
              - {path: args.javascript, op: exists}
              - {path: args.js, op: exists}
              - {path: args.args, op: exists}
              - {path: args.argv, op: exists}
              - {path: args.keys, op: exists}
              - {path: args.keystrokes, op: exists}
              - {path: args.text, op: exists}
              - {path: args.input, op: exists}
              - {path: args.stdin, op: exists}
              - {path: args.sql, op: exists}
              - {path: args.query, op: exists}
              - {path: args.statement, op: exists}
              - {path: args.statements, op: exists}
      - *batch
    limits: [{name: commands, max: 10, window: 60, scope: grant}]
  destructive:
    rules: [{name: destructive tool, action: require_approval, reason: This tool can delete or overwrite something for good.}]
  financial:
    rules: [{name: financial tool, action: require_approval, reason: This tool can move money.}]

resources:
  "**": {}
prompts:
  "**": {}
