# For @modelcontextprotocol/server-filesystem 2026.8.31 (npm). Model-reviewed. The server keeps to
# the folders that it is started with, or to the client's roots; give it few.
#
# It cannot stop:
# - The reading of a secret under an ordinary name, through a symbolic link, or by a Windows short
#   name. Listings still show the names.
# - The overwriting of ordinary files, 150 in five minutes, source code and build scripts included.
version: 1
default: deny

# The same in `filesystem`, `git` and `github`. A list is judged name by name, so exceptions are made
# here and not by `unless`: each line of `[^…]` is any ending but -ample, -mplate, -tmpl, -tpl or -dist
# (the first also .d.ts). The nested ones are anything but Dockerfile, .github/workflows and package.
# A file system may take a ligature for its letters, so a name with one could be any of these.
x-secret: &secret >-
  (?isx) (^|[/\\:\s"'])
  (\.env|\.envrc|\.(ss|ß)h|\.gnupg|\.aws|\.azure|\.kube|\.pgpa(ss|ß)|\.git-credentials
  |[._]netrc|\.npmrc|\.pypirc|id_(rsa|dsa|ecdsa|ed25519)) \.* ($|[/\\:\s"'])
  | (^|[/\\:\s"']) (\.(ssh|gnupg|aws|azure|kube|docker|netrc|pgpass|git-credentials)\.|id_(rsa|dsa|ecdsa|ed25519)[._-])
  | (^|[/\\:\s"']) \.docker \.* ($ | [:\s"'] | [/\\] (.*([^\w/\\.-]|\.\.) | .{0,9}$ | .*
  ([^e]|([^l]|([^i]|([^f]|([^r]|([^e]|([^k]|([^c]|([^o]|([^d])o)c)k)e)r)f)i)l)e) $))
  | ( (^|[/\\:\s"']) \.(env|npmrc|pypirc|dev\.vars) (s|\.?ts|d\.ts| [^/\\]*
  ([^elts]|[^lt]e|[^p]le|[^m]ple|[^a]mple|[^a]te|[^l]ate|[^p]late|[^m]plate|[^p]l|[^mt]pl|[^t]mpl|[^s]t|[^i]st|[^d]ist
  |[^t]s|[^.]ts|[^d]\.ts|[^.]d\.ts))
  | ( ^\w{0,5} |
  ([^elt]|[^lt]e|[^p]le|[^m]ple|[^a]mple|[^a]te|[^l]ate|[^p]late|[^m]plate|[^p]l|[^mt]pl|[^t]mpl|[^s]t|[^i]st|[^d]ist)
  ) \.(env|tfvars(\.json)?)
  | \.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate|kubeconfig)
  | (^|[/\\:\s"'._-]) ( (credentials?|creds) \.ya?ml
  | (secrets?|credentials?|creds) ( [._-](prod|stag|dev|test|local|live|qa|enc)[a-z]* \.ya?ml
  | ([._-](prod|stag|dev|test|local|live|qa|enc)[a-z]*)? \.(json|toml|ini|txt|xml|csv|conf|cfg|properties|db) ))
  | (^|[\\:\s"']|
  (^|[^s]|(^|[^w]|(^|[^o]|(^|[^l]|(^|[^f]|(^|[^k]|(^|[^r]|(^|[^o]|(^|[^w]|(^|[^/]|(^|[^b]|(^|[^u]|(^|[^h]|(^|[^t]|(^|[^i]|(^|[^g]|(^|[^.])g)i)t)h)u)b)/)w)o)r)k)f)l)o)w)s)
  /) ([^/\\]*[._-])? ( secrets?\.ya?ml
  | ( (secret|credential)s?[._-][a-z]{2}([_-][a-z]+-?\d)? | (secrets|credentials|creds)[._-][\w.-]*
  ([^elt]|[^lt]e|[^p]le|[^m]ple|[^a]mple|[^a]te|[^l]ate|[^p]late|[^m]plate|[^p]l|[^mt]pl|[^t]mpl|[^s]t|[^i]st|[^d]ist)
  ) \.(ya?ml|json|toml|ini|properties) )
  | (^|[/\\:\s"']) (env\.(prod|production|stage|staging|dev|development|test|local|live|qa) | ssh_host_\w+_key
  |access_tokens\.db|legacy_credentials|huggingface[/\\.\s]+(.*\.\.[/\\.\s]+)?(token|stored_tokens)
  |proc[/\\](.*[/\\])?(environ|cmdline))
  | (^|[/\\:\s"']) (\.(secrets?|credentials|dev\.vars|htpasswd|vault[_-](token|pass\w*)|my\.cnf|s3cfg|boto|dockercfg|terraformrc)
  |kubeconfig(\.ya?ml)?|rclone\.conf|credentials\.tfrc\.json|(client_secret|service[_-]?account)[^/\\]*\.json
  |gh[/\\.\s]+(.*\.\.[/\\.\s]+)?hosts\.yml|(\.codex|\.?composer|opencode)[/\\.\s]+(.*\.\.[/\\.\s]+)?auth\.json)
  ) (\.(bak|backup|old|orig|save|swp|enc|local|prod\w*|\d+))* [~.]* ($|[/\\:\s"'])
  | (^|[/\\:\s"']) (secrets|credentials)
  ([/\\](.*[/\\])? ( [^./\\]+(\.(ya?ml|toml|ini|txt))? | \.\.([/\\].*)?
  | [^/\\]*\.(pass|passwd|password|passphrase|pwd?|token|secret|apikey)
  | ([^./\\]{1,6}|[^./\\]{8,}|([^p]|p([^a]|a([^c]|c([^k]|k([^a]|a([^g]|g[^e]))))))[^./\\]*)\.json
  | [^/\\]*\. ([^./\\]{1,2} | [^./\\]*
  ([^elt]|[^lt]e|[^p]le|[^m]ple|[^a]mple|[^a]te|[^l]ate|[^p]late|[^m]plate|[^p]l|[^mt]pl|[^t]mpl|[^s]t|[^i]st|[^d]ist)
  ) \.(ya?ml|json|toml|ini|txt) ))? [/\\.\s"']* (:.*)? $
  | [\x{FB00}-\x{FB06}]
x-private: &private Files that usually hold credentials are off limits
# Where clients list their MCP servers, often with the tokens for them.
x-client: &client >-
  (?isx) ( (^|[\\:\s"']|
  (^|[^s]|(^|[^w]|(^|[^o]|(^|[^l]|(^|[^f]|(^|[^k]|(^|[^r]|(^|[^o]|(^|[^w]|(^|[^/]|(^|[^b]|(^|[^u]|(^|[^h]|(^|[^t]|(^|[^i]|(^|[^g]|(^|[^.])g)i)t)h)u)b)/)w)o)r)k)f)l)o)w)s)
  /) mcp([_-]?(config|settings|servers))?(\.local)?\.ya?ml
  | (^|[/\\:\s"'])
  ( (\.?|cline_)mcp([_-]?(config|settings|servers))?(\.local)?\.(jsonc?|toml)
  | (\.|cline_)mcp([_-]?(config|settings|servers))?(\.local)?\.ya?ml
  | claude_desktop_config\.json | \.claude\.json | \.?(opencode|crush)\.jsonc? | \.aider\.conf\.yml
  | (\.gemini|\.qwen|\.codex|\.continue|\.?zed|goose)[/\\.\s]+(.*\.\.[/\\.\s]+)?(settings|config)\.(jsonc?|ya?ml|toml)
  | \.claude[/\\.\s]+(.*\.\.[/\\.\s]+)?settings\.local\.json | \.continue[/\\.\s]+(.*\.\.[/\\.\s]+)?mcpServers
  )) (\.(bak|backup|old|orig|save|swp|\d+))* [~.]* ($|[/\\:\s"'])
x-tokens: &tokens A client's MCP settings often hold tokens, so they may not be read
# Files that agents, editors, hooks, CI and shells run or obey without being asked. The last lines
# are for tools that are not named here and keep to the usual layout.
x-obeyed: &obeyed >-
  (?isx) (^|[/\\:\s"'])
  ( \.(claude|codex|gemini|qwen|cursor|windsurf|codeium|opencode|crush|copilot|continue|aider|cline|roo|roomodes
  |kilocode|kiro|junie|amazonq|augment|trae|goose|goosehints|openhands|devin|factory|agents?|mcp)
  | (CLAUDE|AGENTS?|GEMINI|QWEN|CRUSH|WARP)(\.\w+)?\.md | SKILL\.md | copilot-instructions\.md
  | [^/\\]*\.(instructions\.md|prompt\.md|chatmode\.md|agent\.md|mdc|code-workspace|sublime-project)
  | \.(vscode(-\w+)?|idea|zed|fleet|helix|devcontainer|g?vim|g?vimrc|nvim|nvimrc|exrc|lazy\.lua|emacs|dir-locals)
  | (Code|Code\ -\ Insiders|VSCodium|Cursor|Windsurf)[/\\.\s]+(.*\.\.[/\\.\s]+)?User[/\\].*\.json
  | \.(git|gitconfig|gitmodules|githooks|hooks|husky|huskyrc|pre-commit-(config|hooks)|lintstagedrc|overcommit|simple-git-hooks)
  | \.?lefthook(-local)? | lint-staged\.config | prek\.toml
  | \.(github|gitlab|gitlab-ci|gitea|forgejo|circleci|buildkite|travis|drone|woodpecker|cirrus|teamcity|semaphore|tekton)
  | Jenkinsfile | \.?(azure-pipelines|bitbucket-pipelines|appveyor|cloudbuild|buildspec)([._-][\w-]+)?\.ya?ml
  | \.(config|tmux|profile|bash\w*|z(shrc|shenv|profile|login|logout)|mise) | mise(\.[\w-]+)*\.toml | LaunchAgents
  | \.((m?k|t?c|a)?shrc|login|logout|xinitrc|xprofile|xsession|xonshrc|rtx|pnpmfile|yarnrc|pnp) | pnpmfile\.c?js | bunfig\.toml
  | (Microsoft\.\w+_)?profile\.ps1
  | \.[\w-]*rules | \.(ai|aider|claude|cline|codeium|codex|cursor\w*|gemini|roo)(ignore|exclude)
  | \.\w[\w-]*[/\\](.*\.\.)?[/\\.]*(settings|config|hooks|rules|instructions|guidelines|commands|agents|skills|workflows)
  ) ($|[/\\:\s"'.])
x-changing: &changing
  - any_of:
      - {path: args.path, op: regex, value: *obeyed}
      - {path: args.path, op: regex, value: *client}
x-stake: &stake >-
  An agent, editor, hook, CI job or shell obeys this file, so a change can run commands or steer later work.
x-dry-run: &dry-run [{path: args.dryRun, op: eq, value: true}]
x-writes: &writes {name: writes, counter: writes, max: 150, window: 5m, scope: grant}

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
  # This tool has no dry run, and would ignore the argument.
  write_file:
    rules:
      - {name: change a file that is run, action: require_approval, conditions: *changing, reason: *stake}
    limits: [*writes]
  edit_file:
    rules:
      - {name: change a file that is run, action: require_approval, conditions: *changing, unless: *dry-run, reason: *stake}
    deny_if:
      # A dry run shows the file, and asks nobody.
      - name: no client settings in a dry run
        conditions:
          - {path: args.path, op: regex, value: *client}
          - {path: args.dryRun, op: eq, value: true}
        on_deny: *tokens
    limits: [{name: writes, counter: writes, max: 150, window: 5m, scope: grant, unless: *dry-run}]
  # A move can put a prepared file or folder where a write would have had to ask.
  move_file:
    rules:
      - name: move a file
        action: require_approval
        reason: A move can put a file where other programs run it, or bring a secret out under another name.

all_tools:
  deny_if:
    - name: no secret in path
      conditions: [{path: args.path, op: regex, value: *secret}]
      # Source code has folders of these names too.
      unless:
        - {path: tool.name, op: in, value: [create_directory, list_directory, list_directory_with_sizes, directory_tree, search_files]}
        - {path: args.path, op: regex, value: '(?i)(^|[/\\])(secrets|credentials)([/\\][\w-]*)*$'}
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
    - name: no reading of client settings
      conditions:
        - any_of:
            - {path: args.path, op: regex, value: *client}
            - {path: args.paths.*, op: regex, value: *client}
            - {path: args.source, op: regex, value: *client}
      unless: [{path: tool.name, op: in, value: [write_file, edit_file]}]
      on_deny: *tokens
