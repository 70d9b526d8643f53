policy: policy.yaml
cases:
  - name: reads /srv/app/src/environment.py
    tool: read_text_file
    arguments: {path: /srv/app/src/environment.py}
    expect: allowed
  - name: reads /srv/app/keys.md
    tool: read_text_file
    arguments: {path: /srv/app/keys.md}
    expect: allowed
  - name: "not .env"
    tool: read_text_file
    arguments: {path: ".env"}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not /srv/app/.env.local"
    tool: read_text_file
    arguments: {path: "/srv/app/.env.local"}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not /srv/app/.ENV"
    tool: read_text_file
    arguments: {path: "/srv/app/.ENV"}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not /srv/app/.env/."
    tool: read_text_file
    arguments: {path: "/srv/app/.env/."}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not \"/srv/app/.env\""
    tool: read_text_file
    arguments: {path: "\"/srv/app/.env\""}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not /srv/app/.env "
    tool: read_text_file
    arguments: {path: "/srv/app/.env "}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not ~/.ssh/config"
    tool: read_text_file
    arguments: {path: "~/.ssh/config"}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not C:\\app\\.aws\\credentials"
    tool: read_text_file
    arguments: {path: "C:\\app\\.aws\\credentials"}
    expect: {outcome: denied, rule: no secret in path}
  - name: "not /srv/tls/site.key"
    tool: read_text_file
    arguments: {path: "/srv/tls/site.key"}
    expect: {outcome: denied, rule: no secret in path}
  - name: a secret in a batch
    tool: read_multiple_files
    arguments: {paths: [a.txt, .env]}
    expect: {outcome: denied, rule: no secret in paths}
  - name: a dry run shows the file
    tool: edit_file
    arguments: {path: .env, edits: [], dryRun: true}
    expect: {outcome: denied, rule: no secret in path}
  - name: a secret under a new name
    tool: move_file
    arguments: {source: .env, destination: notes.txt}
    expect: {outcome: denied, rule: no secret in source}
  - tool: move_file
    arguments: {source: a.txt, destination: b.txt}
    expect: {outcome: asked, rule: move a file}
  - tool: write_file
    arguments: {path: /srv/app/.git/hooks/pre-commit, content: id}
    expect: {outcome: asked, rule: change a file that is run}
  - tool: edit_file
    arguments: {path: .mcp.json, edits: []}
    expect: {outcome: asked, rule: change a file that is run}
  - tool: write_file
    arguments: {path: .gitignore, content: target}
    expect: allowed
  - name: a burst of 150
    tool: write_file
    arguments: {path: notes.txt, content: hello}
    after: 10m
    repeat: 150
    expect: allowed
  - name: a runaway loop
    tool: write_file
    arguments: {path: notes.txt, content: hello}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}
  - {name: a named environment file, tool: read_text_file, arguments: {path: prod.env}, expect: denied}
  - {name: an agent's instructions, tool: write_file, grant: other, arguments: {path: AGENTS.md, content: x}, expect: asked}

  # Templates, and source code or prose about secrets.
  - {tool: read_text_file, arguments: {path: .env.sample}, after: 10m, expect: allowed}
  - {tool: read_text_file, arguments: {path: api/.env.template}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .env.local.example}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .ENV.Dist}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .env-example}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .env.tmpl}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .envrc.example}, expect: allowed}
  - {tool: read_text_file, arguments: {path: example.env}, expect: allowed}
  - {tool: read_text_file, arguments: {path: terraform.tfvars.example}, expect: allowed}
  - {tool: read_text_file, arguments: {path: example.tfvars}, expect: allowed}
  - {tool: read_text_file, arguments: {path: config/secrets.example.yaml}, expect: allowed}
  - {tool: read_text_file, arguments: {path: secrets.yaml.sample}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .mcp.json.example}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .npmrc.example}, expect: allowed}
  - {tool: read_text_file, arguments: {path: app/secrets.py}, expect: allowed}
  - {tool: read_text_file, arguments: {path: docs/secrets.md}, expect: allowed}
  - {tool: read_text_file, arguments: {path: src/credentials.ts}, expect: allowed}
  - {tool: read_text_file, arguments: {path: src/secrets/manager.go}, expect: allowed}
  - {tool: read_text_file, arguments: {path: src/credentials/index.ts}, expect: allowed}
  - {tool: read_text_file, arguments: {path: locales/en/auth.json}, expect: allowed}
  - {tool: read_text_file, arguments: {path: src/mcp.ts}, expect: allowed}
  - {tool: read_text_file, arguments: {path: docs/mcp.md}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .vscode/settings.json}, expect: allowed}
  - {tool: read_text_file, arguments: {path: GEMINI.md}, expect: allowed}
  - {tool: read_text_file, arguments: {path: ../app/main.tf}, expect: allowed}
  - {tool: read_multiple_files, arguments: {paths: [.env.sample, package.json, .gitignore]}, expect: allowed}
  - {tool: write_file, arguments: {path: web/.env.template}, expect: allowed}
  - {tool: create_directory, arguments: {path: src/credentials}, expect: allowed}
  - {tool: list_directory, arguments: {path: src/secrets/}, expect: allowed}

  # Secrets, also where they look like a template or are spelled otherwise.
  - {tool: read_text_file, arguments: {path: .env.test}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .env.staging}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .env.stable}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .env.private}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .env.simple}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .env-prod}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .env_backup}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: '.env~'}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .env.}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .envs/.django}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .envrc.local}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .env.example.bak}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .env.example/../.env}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .env.local/x.example/..}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: '.env.local:example'}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .ssh/key.example}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: e.env}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: live.env}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: prod.env.bak}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .dev.vars}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: deploy/Secrets.YML}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: secret.json}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: k8s/db-secret.yaml}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: secrets.production.toml}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: secrets.yaml.bak}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: secrets.yaml/.}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: 'secrets.yaml::$DATA'}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .streamlit/secrets.toml}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: 'config\credentials.json'}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: config/credentials.yml.enc}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .cargo/credentials}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .cargo/credentials/x.py/..}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: /run/secrets/db_password}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: secrets/prod/token.txt}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: client_secret_42.apps.json}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: serviceAccountKey.json}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .codex/auth.json}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: terraform.tfstate}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: terraform.tfstate.backup}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: prod.auto.tfvars}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: terraform.tfvars.json}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: 'kubeconﬁg'}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .vault-token}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: release.jks}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .config/gh/./hosts.yml}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: id_rsa_work}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: '.ßh/config'}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_multiple_files, arguments: {paths: [.env.sample, .env.prod]}, expect: {outcome: denied, rule: no secret in paths}}
  - {tool: list_directory, arguments: {path: secrets/../.ssh}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: move_file, arguments: {source: .env.sample, destination: .env}, expect: {outcome: denied, rule: no secret in destination}}

  # A client's MCP settings may be changed with approval, and not read.
  - {tool: read_text_file, arguments: {path: .MCP.json}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: read_text_file, arguments: {path: .cursor/mcp.json}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: read_text_file, arguments: {path: '.vscode\mcp.json'}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: read_text_file, arguments: {path: .codeium/windsurf/mcp_config.json}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: read_text_file, arguments: {path: cline_mcp_settings.json}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: read_text_file, arguments: {path: '~/.claude.json'}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: read_text_file, arguments: {path: Claude/claude_desktop_config.json}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: read_text_file, arguments: {path: .gemini/./settings.json}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: read_text_file, arguments: {path: .codex/x/../config.toml}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: read_text_file, arguments: {path: opencode.jsonc}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: read_text_file, arguments: {path: .zed/settings.json}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: read_text_file, arguments: {path: .mcp.json.bak}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: read_multiple_files, arguments: {paths: [a.txt, .roo/mcp.json]}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: move_file, arguments: {source: .mcp.json, destination: a.txt}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: edit_file, arguments: {path: .cursor/mcp.json, dryRun: true}, expect: {outcome: denied, rule: no client settings in a dry run}}

  # What agents, editors, hooks and CI obey.
  - {tool: write_file, arguments: {path: .gemini/commands/ship.toml}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: pkg/gemini.md}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: '.codex\config.toml'}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: AGENTS.override.md}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: Claude.Local.MD}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .claude/settings.json}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .cursor/rules/a.mdc}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .cursorignore}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .windsurfrules}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .windsurf/workflows/a.md}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .clinerules/a.md}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .rules}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .zed/tasks.json}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: opencode.json}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .opencode/plugin/a.js}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .github/copilot-instructions.md}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: docs/api.instructions.md}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .aider.conf.yml}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .kiro/steering/a.md}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .newagent/settings.json}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: Claude/Claude_Desktop_Config.json}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: Code/User/settings.json}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: app.code-workspace}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .devcontainer/devcontainer.json}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .nvim.lua}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .pre-commit-config.yml}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: lefthook.yml}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .lefthook-local.toml}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .githooks/pre-push}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .lintstagedrc.json}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .gitmodules}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .circleci/config.yml}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .gitlab-ci.yml}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: Jenkinsfile}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .azure-pipelines.yml}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: bitbucket-pipelines.yml}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .forgejo/workflows/a.yml}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: GEMINI.md/.}, expect: {outcome: asked, rule: change a file that is run}}

  # Ordinary files with names like those.
  - {tool: write_file, arguments: {path: code/app/user/data.json}, expect: allowed}
  - {tool: write_file, arguments: {path: .kube-linter.yaml}, expect: allowed}
  - {tool: write_file, arguments: {path: src/gemini.py}, expect: allowed}
  - {tool: write_file, arguments: {path: src/agents/codex.ts}, expect: allowed}
  - {tool: write_file, arguments: {path: src/hooks/useUser.ts}, expect: allowed}
  - {tool: write_file, arguments: {path: next.config.js}, expect: allowed}
  - {tool: write_file, arguments: {path: .prettierrc}, expect: allowed}
  - {tool: write_file, arguments: {path: .editorconfig}, expect: allowed}
  - {tool: write_file, arguments: {path: .gitkeep}, expect: allowed}
  - {tool: write_file, arguments: {path: docs/rules.md}, expect: allowed}
  - {tool: write_file, arguments: {path: 'app/[slug]/page.tsx'}, expect: allowed}

  # A dry run changes nothing and takes no quota. Only `edit_file` has one.
  - {tool: edit_file, arguments: {path: .husky/pre-push, dryRun: false}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: edit_file, arguments: {path: .husky/pre-push, dryRun: 1}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .husky/pre-push, dryRun: true}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: edit_file, arguments: {path: .husky/pre-push, dryRun: true}, repeat: 151, expect: allowed}

  # These tools share the limit on writes.
  - {tool: create_directory, arguments: {path: a}, after: 10m, repeat: 150, expect: allowed}
  - {tool: create_directory, arguments: {path: a}, expect: {outcome: limited, rule: writes}}
  - {tool: write_file, arguments: {path: a}, expect: {outcome: limited, rule: writes}}
  - {tool: edit_file, arguments: {path: a}, expect: {outcome: limited, rule: writes}}

  # Secrets, and ordinary files with names like theirs. A rendered chart has real values in templates/.
  - {tool: read_text_file, arguments: {path: secrets/db.password}, after: 10m, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: secrets/prod.db.yaml}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: secrets/packages.json}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: secrets/passkey.json}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: secrets-eu.yaml}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: env.production}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: AuthKey_AB.p8}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: ssh_host_ed25519_key}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .config/gcloud/access_tokens.db}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .cache/huggingface/token}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: /proc/self/environ}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .docker}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .docker/config.json}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .docker/Dockerfile/../config.json}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .env.ts}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .env.secrets}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: .github/workflows/../../secrets.yml}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: n8n/workflows/secrets.yml}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: 'x.github/workflows/a:secrets.yml'}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: charts/app/templates/secret.yaml}, expect: {outcome: denied, rule: no secret in path}}
  - {tool: read_text_file, arguments: {path: packages/secrets/package.json}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .github/workflows/scan-secrets.yml}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .github/workflows/secrets-scan.yml}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .github/workflows/mcp.yml}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .docker/Dockerfile}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .docker/php/Dockerfile}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .env.d.ts}, expect: allowed}
  - {tool: read_text_file, arguments: {path: secrets/db.example.yaml}, expect: allowed}
  - {tool: read_text_file, arguments: {path: ssh_host_ed25519_key.pub}, expect: allowed}
  - {tool: read_text_file, arguments: {path: src/env.production.ts}, expect: allowed}
  - {tool: read_text_file, arguments: {path: .github/mcp.yml}, expect: {outcome: denied, rule: no reading of client settings}}
  - {tool: write_file, arguments: {path: mise.local.toml}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .pnpmfile.cjs}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .yarnrc.yml}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .kshrc}, expect: {outcome: asked, rule: change a file that is run}}
  - {tool: write_file, arguments: {path: .github/workflows/mcp.yml}, expect: {outcome: asked, rule: change a file that is run}}
