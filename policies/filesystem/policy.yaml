# For @modelcontextprotocol/server-filesystem 2026.8.31 (npm). Model-reviewed. The server keeps to
# the folders that it is started with, or to the client's roots; give it few.
#
# It cannot stop:
# - The reading of a secret under an ordinary name, through a symbolic link, or by a Windows short
#   name. Listings still show the names.
# - The overwriting of ordinary files, 30 a minute, source code that is run later included.
version: 1
default: deny

x-secret: &secret >-
  (?ix) (^|[/\\:\s"'])
  (\.env|\.envrc|\.ssh|\.gnupg|\.aws|\.azure|\.kube|\.docker|\.netrc|\.npmrc|\.pypirc|\.pgpass
  |\.git-credentials|id_(rsa|dsa|ecdsa|ed25519)) ($|[/\\:\s"'.])
  | (\.(env|pem|key|p12|pfx)|gh[/\\]+hosts\.yml) ($|[/\\:\s"'])
x-private: &private Files that usually hold credentials are off limits
# Files that other programs run or obey without being asked.
x-obeyed: &obeyed
  name: change a file that is run
  action: require_approval
  conditions:
    - path: args.path
      op: regex
      value: >-
        (?ix) (^|[/\\\s"'])
        (\.git|\.gitconfig|\.github|\.gitlab-ci|\.husky|\.vscode|\.idea|\.cursor|\.claude|\.mcp
        |\.cursorrules|\.tmux|CLAUDE\.md|AGENTS\.md
        |\.config|\.profile|\.bash\w*|\.z(shrc|shenv|profile|login)|LaunchAgents) ($|[/\\:\s"'.])
x-writes: &writes {name: writes, counter: writes, max: 30, window: 60, scope: grant}

tools:
  list_allowed_directories: {}
  list_directory: {}
  list_directory_with_sizes: {}
  directory_tree: {}
  search_files: {}
  get_file_info: {}
  read_file: {}
  read_text_file: {}
  read_media_file: {}
  read_multiple_files: {}

  create_directory: {limits: [*writes]}
  write_file: {rules: [*obeyed], limits: [*writes]}
  edit_file: {rules: [*obeyed], limits: [*writes]}
  # A move can put a prepared file or folder where a write would have had to ask.
  move_file:
    rules: [{name: move a file, action: require_approval}]

all_tools:
  deny_if:
    - name: no secret in path
      conditions: [{path: args.path, op: regex, value: *secret}]
      on_deny: *private
    - name: no secret in paths
      conditions: [{path: args.paths.*, op: regex, value: *secret}]
      on_deny: *private
    - name: no secret in source
      conditions: [{path: args.source, op: regex, value: *secret}]
      on_deny: *private
    - name: no secret in destination
      conditions: [{path: args.destination, op: regex, value: *secret}]
      on_deny: *private
