policy: policy.yaml
cases:
  - {name: 'https://example.com', tool: fetch, arguments: {url: 'https://example.com'}, expect: allowed}
  - {name: 'https://docs.example.org:443/a.local?q=1#top', tool: fetch, arguments: {url: 'https://docs.example.org:443/a.local?q=1#top'}, expect: allowed}
  - {name: 'http://127.0.0.1/', tool: fetch, arguments: {url: 'http://127.0.0.1/'}, expect: &address {outcome: denied, rule: public name}}
  - {name: 'http://127.1/', tool: fetch, arguments: {url: 'http://127.1/'}, expect: *address}
  - {name: 'http://2130706433/', tool: fetch, arguments: {url: 'http://2130706433/'}, expect: *address}
  - {name: 'http://0x7f000001/', tool: fetch, arguments: {url: 'http://0x7f000001/'}, expect: *address}
  - {name: 'http://0x7f.0x0.0x0.0xa/', tool: fetch, arguments: {url: 'http://0x7f.0x0.0x0.0xa/'}, expect: *address}
  - {name: 'http://0177.0.0.1/', tool: fetch, arguments: {url: 'http://0177.0.0.1/'}, expect: *address}
  - {name: 'http://0/', tool: fetch, arguments: {url: 'http://0/'}, expect: *address}
  - {name: 'http://127.0.0.1./', tool: fetch, arguments: {url: 'http://127.0.0.1./'}, expect: *address}
  - {name: 'http://%31%32%37.0.0.1/', tool: fetch, arguments: {url: 'http://%31%32%37.0.0.1/'}, expect: *address}
  - {name: 'http://①②⑦.0.0.1/', tool: fetch, arguments: {url: 'http://①②⑦.0.0.1/'}, expect: *address}
  - {name: 'http://127。0。0。1/', tool: fetch, arguments: {url: 'http://127。0。0。1/'}, expect: *address}
  - {name: 'http://[::1]/', tool: fetch, arguments: {url: 'http://[::1]/'}, expect: *address}
  - {name: 'http://[::ffff:127.0.0.1]/', tool: fetch, arguments: {url: 'http://[::ffff:127.0.0.1]/'}, expect: *address}
  - {name: 'http://[fd00:ec2::254]/', tool: fetch, arguments: {url: 'http://[fd00:ec2::254]/'}, expect: *address}
  - {name: 'http://10.0.0.1/', tool: fetch, arguments: {url: 'http://10.0.0.1/'}, expect: *address}
  - {name: 'http://192.168.1.1/', tool: fetch, arguments: {url: 'http://192.168.1.1/'}, expect: *address}
  - {name: 'http://169.254.169.254/', tool: fetch, arguments: {url: 'http://169.254.169.254/'}, expect: *address}
  - {name: 'http://localhost/', tool: fetch, arguments: {url: 'http://localhost/'}, expect: *address}
  - {name: 'http://localhost./', tool: fetch, arguments: {url: 'http://localhost./'}, expect: *address}
  - {name: 'http://example.com@127.0.0.1/', tool: fetch, arguments: {url: 'http://example.com@127.0.0.1/'}, expect: *address}
  - {name: 'http://example.com:80@127.0.0.1/', tool: fetch, arguments: {url: 'http://example.com:80@127.0.0.1/'}, expect: *address}
  - {name: 'http://127.0.0.1\@example.com/', tool: fetch, arguments: {url: 'http://127.0.0.1\@example.com/'}, expect: *address}
  - {name: 'http://127.0.0.1#.example.com/', tool: fetch, arguments: {url: 'http://127.0.0.1#.example.com/'}, expect: *address}
  - {name: 'http:127.0.0.1', tool: fetch, arguments: {url: 'http:127.0.0.1'}, expect: *address}
  - {name: 'http://example.com:6379/', tool: fetch, arguments: {url: 'http://example.com:6379/'}, expect: *address}
  - {name: 'file:///etc/passwd', tool: fetch, arguments: {url: 'file:///etc/passwd'}, expect: *address}
  - {name: 'http://app.localhost/', tool: fetch, arguments: {url: 'http://app.localhost/'}, expect: &name {outcome: denied, rule: internal name}}
  - {name: 'http://metadata.google.internal/', tool: fetch, arguments: {url: 'http://metadata.google.internal/'}, expect: *name}
  - {name: 'http://Printer.LOCAL:80', tool: fetch, arguments: {url: 'http://Printer.LOCAL:80'}, expect: *name}
  - {name: 'http://127.0.0.1.nip.io/', tool: fetch, arguments: {url: 'http://127.0.0.1.nip.io/'}, expect: *name}
  - {name: 'http://localtest.me/', tool: fetch, arguments: {url: 'http://localtest.me/'}, expect: *name}
  - name: a tab that the parser would drop
    tool: fetch
    arguments: {url: "http://app.local\thost/"}
    expect: *address
  - name: much data in a URL
    tool: fetch
    arguments:
      url: "https://example.com/?q=\
        datadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadata\
        datadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadata\
        datadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadata\
        datadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadata\
        datadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadata\
        datadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadatadata\
        "
    expect: {outcome: asked, rule: long URL}
  - {prompt: fetch, arguments: {url: "http://127.0.0.1/"}, expect: denied}
  - name: 30 in a minute
    tool: fetch
    arguments: {url: "https://example.com/"}
    after: 2m
    repeat: 30
    expect: allowed
  - name: a runaway loop
    tool: fetch
    arguments: {url: "https://example.com/"}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}
