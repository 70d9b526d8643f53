policy: policy.yaml
cases:
  - tool: browser_navigate
    arguments: {url: "https://example.com/"}
    expect: allowed
  - name: "not javascript:alert(1)"
    tool: browser_navigate
    arguments: {url: "javascript:alert(1)"}
    expect: {outcome: denied, rule: public name}
  - name: "not file:///etc/passwd"
    tool: browser_navigate
    arguments: {url: "file:///etc/passwd"}
    expect: {outcome: denied, rule: public name}
  - name: "not data:text/html,hello"
    tool: browser_navigate
    arguments: {url: "data:text/html,hello"}
    expect: {outcome: denied, rule: public name}
  - name: "not http://2130706433/"
    tool: browser_navigate
    arguments: {url: "http://2130706433/"}
    expect: {outcome: denied, rule: public name}
  - name: "not http://[::1]/"
    tool: browser_navigate
    arguments: {url: "http://[::1]/"}
    expect: {outcome: denied, rule: public name}
  - tool: browser_navigate
    arguments: {url: "http://app.localhost/"}
    expect: {outcome: denied, rule: internal name}
  - tool: browser_tabs
    arguments: {action: new}
    expect: allowed
  - tool: browser_tabs
    arguments: {action: new, url: "http://127.0.0.1/"}
    expect: {outcome: denied, rule: one way to navigate}
  - tool: browser_snapshot
    expect: allowed
  - tool: browser_snapshot
    arguments: {filename: package.json}
    expect: {outcome: denied, rule: no chosen file}
  - tool: browser_run_code_unsafe
    arguments: {code: "1"}
    expect: hidden
  - tool: browser_evaluate
    arguments: {function: () => document.cookie}
    expect: {outcome: asked, rule: run a script in the page}
  - tool: browser_network_request
    arguments: {index: 1}
    expect: {outcome: asked, rule: show headers and bodies}
  - tool: browser_file_upload
    arguments: {paths: [/srv/app/.env]}
    expect: {outcome: asked, rule: give local files to a page}
  - tool: browser_drop
    arguments: {target: e1, paths: [/srv/app/.env]}
    expect: {outcome: asked, rule: give local files to a page}
  - name: 60 in a minute
    tool: browser_click
    arguments: {target: e1}
    after: 2m
    repeat: 60
    expect: allowed
  - name: a runaway loop
    tool: browser_click
    arguments: {target: e1}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}

  # A URL can carry data out.
  - name: much data in a URL
    tool: browser_navigate
    arguments:
      url: "https://example.com/?q=\
        datadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadata\
        datadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadata\
        datadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadata\
        datadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadata\
        datadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadata\
        datadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadata"
    expect: {outcome: asked, rule: long URL}

  # The limit on requests.
  - {tool: browser_navigate, arguments: {url: 'https://example.com/'}, after: 10m, repeat: 30, expect: allowed}
  - {tool: browser_navigate, arguments: {url: 'https://example.com/'}, expect: {outcome: limited, rule: requests}}

  # The limit on commands.
  - {tool: browser_evaluate, after: 10m, repeat: 10, approve: true, expect: asked}
  - {tool: browser_evaluate, approve: true, expect: {outcome: limited, rule: commands}}

  # These tools share the limit on actions.
  - {tool: browser_hover, after: 10m, repeat: 10, expect: allowed}
  - {tool: browser_click, repeat: 10, expect: allowed}
  - {tool: browser_resize, repeat: 10, expect: allowed}
  - {tool: browser_navigate_back, repeat: 10, expect: allowed}
  - {tool: browser_select_option, repeat: 10, expect: allowed}
  - {tool: browser_emulate_media, repeat: 10, expect: allowed}
  - {tool: browser_tabs, expect: {outcome: limited, rule: actions}}
  - {tool: browser_navigate_back, expect: {outcome: limited, rule: actions}}
  - {tool: browser_click, expect: {outcome: limited, rule: actions}}
  - {tool: browser_hover, expect: {outcome: limited, rule: actions}}
  - {tool: browser_drag, expect: {outcome: limited, rule: actions}}
  - {tool: browser_type, expect: {outcome: limited, rule: actions}}
  - {tool: browser_press_key, expect: {outcome: limited, rule: actions}}
  - {tool: browser_fill_form, expect: {outcome: limited, rule: actions}}
  - {tool: browser_select_option, expect: {outcome: limited, rule: actions}}
  - {tool: browser_handle_dialog, expect: {outcome: limited, rule: actions}}
  - {tool: browser_resize, expect: {outcome: limited, rule: actions}}
  - {tool: browser_emulate_media, expect: {outcome: limited, rule: actions}}
  - {tool: browser_close, expect: {outcome: limited, rule: actions}}
  - {tool: browser_file_upload, expect: {outcome: limited, rule: actions}}
  - {tool: browser_drop, expect: {outcome: limited, rule: actions}}
