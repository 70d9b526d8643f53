# A baseline for any server, by the category that the gateway gives each tool.
#
# It cannot stop:
# - A tool that is put in too mild a category. Check with `wicket scan`, and correct it with the
#   server's `categories` key.
# - A command in an argument whose name is not below. `wicket scan -o` reads each tool's schema.
# - A read tool from showing secrets, or from carrying them out in a URL.
version: 1
default: deny

categories:
  read: {}
  write:
    # A batch carries other calls, which these rules would not see.
    rules:
      - &tool {name: runs tool, action: require_approval, conditions: [{path: args.tool, op: exists}]}
      - &tool_name {name: runs tool_name, action: require_approval, conditions: [{path: args.tool_name, op: exists}]}
      - &toolName {name: runs toolName, action: require_approval, conditions: [{path: args.toolName, op: exists}]}
      - &tool_calls {name: runs tool_calls, action: require_approval, conditions: [{path: args.tool_calls, op: exists}]}
      - &calls {name: runs calls, action: require_approval, conditions: [{path: args.calls, op: exists}]}
      - &operations {name: runs operations, action: require_approval, conditions: [{path: args.operations, op: exists}]}
    limits: [{name: writes, max: 30, window: 60, scope: grant}]
  execute:
    # A tool that runs what it is given can do the job of any other.
    rules:
      - {name: runs command, action: require_approval, conditions: [{path: args.command, op: exists}]}
      - {name: runs commands, action: require_approval, conditions: [{path: args.commands, op: exists}]}
      - {name: runs cmd, action: require_approval, conditions: [{path: args.cmd, op: exists}]}
      - {name: runs command_line, action: require_approval, conditions: [{path: args.command_line, op: exists}]}
      - {name: runs commandLine, action: require_approval, conditions: [{path: args.commandLine, op: exists}]}
      - {name: runs shell, action: require_approval, conditions: [{path: args.shell, op: exists}]}
      - {name: runs script, action: require_approval, conditions: [{path: args.script, op: exists}]}
      - {name: runs code, action: require_approval, conditions: [{path: args.code, op: exists}]}
      - {name: runs source, action: require_approval, conditions: [{path: args.source, op: exists}]}
      - {name: runs expression, action: require_approval, conditions: [{path: args.expression, op: exists}]}
      - {name: runs function, action: require_approval, conditions: [{path: args.function, op: exists}]}
      - {name: runs javascript, action: require_approval, conditions: [{path: args.javascript, op: exists}]}
      - {name: runs js, action: require_approval, conditions: [{path: args.js, op: exists}]}
      - {name: runs args, action: require_approval, conditions: [{path: args.args, op: exists}]}
      - {name: runs argv, action: require_approval, conditions: [{path: args.argv, op: exists}]}
      - {name: runs keys, action: require_approval, conditions: [{path: args.keys, op: exists}]}
      - {name: runs keystrokes, action: require_approval, conditions: [{path: args.keystrokes, op: exists}]}
      - {name: runs text, action: require_approval, conditions: [{path: args.text, op: exists}]}
      - {name: runs input, action: require_approval, conditions: [{path: args.input, op: exists}]}
      - {name: runs stdin, action: require_approval, conditions: [{path: args.stdin, op: exists}]}
      - {name: runs sql, action: require_approval, conditions: [{path: args.sql, op: exists}]}
      - {name: runs query, action: require_approval, conditions: [{path: args.query, op: exists}]}
      - {name: runs statement, action: require_approval, conditions: [{path: args.statement, op: exists}]}
      - {name: runs statements, action: require_approval, conditions: [{path: args.statements, op: exists}]}
      - *tool
      - *tool_name
      - *toolName
      - *tool_calls
      - *calls
      - *operations
    limits: [{name: commands, max: 10, window: 60, scope: grant}]
  destructive:
    rules: [{name: destructive tool, action: require_approval}]
  financial:
    rules: [{name: financial tool, action: require_approval}]

resources:
  "**": {}
prompts:
  "**": {}
