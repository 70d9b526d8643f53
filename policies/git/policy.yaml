# For mcp-server-git 2026.10.19 (PyPI). Model-reviewed. Start the server with `--repository`, or add
# a `within` condition to `plain repo_path`.
#
# It cannot stop:
# - Hooks, filters and other commands in a repository's own configuration from running.
# - A diff, a commit or an object asked for by its hash from showing a secret that was committed.
# - The staging of a secret along with the folder that holds it.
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
# git takes `--output=FILE` and the like for options wherever a revision may stand.
x-syntax: &syntax '^\s*-|\p{Cc}'
x-plain: &plain A revision or date may not start with - or hold control characters
x-branch: &branch
  name: plain branch_name
  conditions:
    # What git allows in a name, less what a shell would act on in a later script or prompt.
    - {path: args.branch_name, op: regex, value: '^[^\s\p{Cc}\p{Cf}~^:?*\[\\$`;|<>"{}]+$'}
    - {path: args.branch_name, op: regex, value: '^[^./-][^./]*([./][^./]+)*$'}
  on_deny: Give the name of a branch, not a path, pattern or option
# A revision names a file after a `:`. `fix/credentials` is a branch, and `main...fix/credentials` a range.
x-no-file: &no-file '^[^:.]*$|^\w([\w~^-]|/\w|\.\d)*\.{2,3}\w([\w~^-]|/\w|\.\d)*$'
x-writes: &writes {name: writes, counter: writes, max: 150, window: 5m, scope: grant}

tools:
  git_status: {}
  git_diff_unstaged: {}
  git_diff_staged: {}
  git_diff: {}
  git_log: {}
  git_show: {}
  git_branch: {}

  git_add:
    rules:
      - name: stage many files
        action: require_approval
        reason: >-
          This can stage files that it does not name, secrets among them. Paths of single files, relative to
          the repository, need no approval.
        conditions:
          - path: args.files.*
            op: regex
            # To git, `[id]` is also a pattern for one character. With no letter beside it, as in
            # `app/[id]/page.tsx`, it cannot spell a secret's name as `.en[v]` does.
            value: >-
              (?x) (^|/)\.\.?/*$ | (^|/)\.\./ | ^[:/] | [*?\\]
              | [\w\]]\[ | \]\w | \[\] | \[[^\]]*([^\w\[\].=-]|[.-]-)
      - name: stage client settings
        action: require_approval
        reason: A client's MCP settings often hold tokens, which would show in the diff and go into the history.
        conditions: [{path: args.files.*, op: regex, value: *client}]
    limits: [*writes]
  git_commit: {limits: [*writes]}
  git_create_branch: {require: [*branch], limits: [*writes]}
  # Given a path such as `.`, git checkout discards changes.
  git_checkout: {require: [*branch], limits: [*writes]}
  git_reset:
    rules:
      - name: unstage everything
        action: require_approval
        reason: This empties the staging area. Changes that are only there are lost.

all_tools:
  require:
    # The server's git library expands environment variables in the path.
    - name: plain repo_path
      conditions: [{path: args.repo_path, op: regex, value: '^[^$%~\p{Cc}][^$%\p{Cc}]*$'}]
      on_deny: Spell out the repository's path, without ~ or variables
  deny_if:
    - name: plain target
      conditions: [{path: args.target, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain revision
      conditions: [{path: args.revision, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain base_branch
      conditions: [{path: args.base_branch, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain contains
      conditions: [{path: args.contains, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain not_contains
      conditions: [{path: args.not_contains, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain start_timestamp
      conditions: [{path: args.start_timestamp, op: regex, value: *syntax}]
      on_deny: *plain
    - name: plain end_timestamp
      conditions: [{path: args.end_timestamp, op: regex, value: *syntax}]
      on_deny: *plain
    - name: no secret in target
      conditions: [{path: args.target, op: regex, value: *secret}]
      unless: [{path: args.target, op: regex, value: *no-file}]
      on_deny: *private
    - name: no secret in revision
      conditions: [{path: args.revision, op: regex, value: *secret}]
      unless: [{path: args.revision, op: regex, value: *no-file}]
      on_deny: *private
    - name: no secret in files
      conditions: [{path: args.files.*, op: regex, value: *secret}]
      on_deny: *private
    - name: no reading of client settings
      conditions:
        - any_of:
            - {path: args.target, op: regex, value: *client}
            - {path: args.revision, op: regex, value: *client}
      on_deny: *tokens
