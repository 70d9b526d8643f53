# For mcp-server-sqlite 2025.4.25 (PyPI). Model-reviewed. The rules look at how a statement starts,
# and rely on the server to run only one in a call.
#
# It cannot stop:
# - The reading of any table, or a query that never ends.
# - An INSERT from changing other rows through a trigger or a table's ON CONFLICT REPLACE.
version: 1
default: deny

# A line below that starts with `^(` steps over strings, quoted names, comments and parameters as SQLite
# does, so that a word in a string is no keyword and a quote in a comment opens no string.
x-writes: &writes {name: writes, counter: writes, max: 150, window: 5m, scope: grant}

tools:
  list_tables: {}
  # The name is pasted into a PRAGMA statement.
  describe_table:
    require:
      - name: plain table_name
        conditions:
          - {path: args.table_name, op: regex, value: '^\w+$'}
        on_deny: Use a name of letters, digits and underscores
  read_query:
    require:
      - name: select only
        conditions:
          - {path: args.query, op: regex, value: '(?i)^\s*SELECT\b'}
        on_deny: Start with SELECT

  append_insight: {limits: [*writes]}
  create_table:
    require:
      - name: create only
        conditions:
          - {path: args.query, op: regex, value: '(?i)^\s*CREATE TABLE\b'}
        on_deny: Start with CREATE TABLE
    limits: [*writes]
  # The server runs anything here but SELECT. ATTACH and VACUUM INTO would write other files.
  write_query:
    rules:
      - name: change rows or tables
        action: require_approval
        reason: This statement can overwrite or delete rows, or change tables, with no way back.
        conditions:
          - path: args.query
            op: regex
            value: >-
              (?ix) ^\s*(DELETE|CREATE|ALTER|DROP) |
              ^( '[^']*' | "[^"]*" | `[^`]*` | \[[^\]]*\] | --[^\n]*\n | /\*([^*]|\*+[^*/])*\*+/ | [$@:\#][^\s)]*\) | [^'"`\[] )*
              \b(UPDATE\b|REPLACE\b\s*[^\s(])
    require:
      # After a leading comment the server does not commit, and an INSERT would be lost without a word.
      - name: known statement
        conditions:
          - {path: args.query, op: regex, value: '(?i)^\s*(INSERT|UPDATE|DELETE|CREATE|ALTER|DROP)\b'}
        on_deny: Start with INSERT, UPDATE, DELETE, CREATE, ALTER or DROP, with no comment before it
    limits: [*writes]

all_tools:
  deny_if:
    - name: no files or extensions
      conditions:
        - path: args.query
          op: regex
          value: >-
            (?ix)
            ^( '[^']*' | "[^"]*" | `[^`]*` | \[[^\]]*\] | --[^\n]*\n | /\*([^*]|\*+[^*/])*\*+/ | [$@:\#][^\s)]*\) | [^'"`\[] )*
            ["`\[]? \b(load_extension|readfile|writefile|fts3_tokenizer)\b
      on_deny: Functions that reach outside the database are off limits

resources:
  memo://insights: {}
