# A baseline for any server, by the category that the gateway gives each tool.
#
# It cannot stop:
# - A tool that is put in too mild a category. Check with `wicket scan`, and correct it with the
#   server's `categories` key.
# - Any argument: an execute tool may run a command that destroys, ten times a minute.
# - A read tool from showing secrets, or from carrying them out in a URL.
version: 1
default: deny

categories:
  read: {}
  write:
    limits: [{name: writes, max: 30, window: 60, scope: grant}]
  execute:
    limits: [{name: commands, max: 10, window: 60, scope: grant}]
  destructive:
    rules: [{name: destructive tool, action: require_approval}]
  financial:
    rules: [{name: financial tool, action: require_approval}]

resources:
  "**": {}
prompts:
  "**": {}
