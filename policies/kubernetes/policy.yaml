# For kubernetes-mcp-server 0.0.67 (npm; containers/kubernetes-mcp-server) with the toolsets config,
# core and helm. Model-reviewed. Give it a kubeconfig with only the clusters that the work needs, and
# an account whose role cannot read Secrets.
#
# It cannot stop:
# - Credentials from showing in a ConfigMap, a pod's `env`, a log or a custom resource.
# - An approved command, image, manifest or chart from doing anything that the account can, reading
#   Secrets included. A manifest can also be spelled so that only the general reason is shown.
# - A Deployment from being scaled down to one replica, since a call does not say how many it has.
#   Production is known only by `prod` or the like in the `namespace` or `context` that a call names.
# - A log or an annotation from holding instructions for the agent.
version: 1
default: deny

# This one prints the kubeconfig, with its tokens and keys.
hide: [configuration_view]

# The server puts these in a URL's path, where a slash or dots would lead to another resource.
x-syntax: &syntax '[/\\%?#\s\p{Cc}]|^\.\.?$'
# `prod` anywhere, but not as in `product` or `producer`.
x-production: &production '(?i)prod($|[^u]|u($|[^c])|uc($|[^te])|ucti)|(\b|_)(prd|live)(\b|[\d_])'
x-credentials: &credentials
  name: no secrets
  conditions:
    - {path: args.kind, op: regex, value: '(?i)^(secret|(user)?oauth(accesstoken|authorizetoken|client))(s|list)?$'}
  on_deny: Secrets and tokens are off limits
x-writes: &writes {name: writes, counter: writes, max: 30, window: 60, scope: grant}
x-commands: &commands {name: commands, counter: commands, max: 10, window: 60, scope: grant}

tools:
  configuration_contexts_list: {}
  targets_list: {}
  namespaces_list: {}
  projects_list: {}
  events_list: {}
  nodes_top: {}
  nodes_stats_summary: {}
  pods_list: {}
  pods_list_in_namespace: {}
  pods_get: {}
  pods_log: {}
  pods_top: {}
  helm_list: {}
  resources_list: {deny_if: [*credentials]}
  resources_get: {deny_if: [*credentials]}
  nodes_log:
    rules:
      - name: read a node's files
        action: require_approval
        reason: This can read any log on the node, such as the audit log or that of another team's pod.
        conditions: [{path: args.query, op: not_in, value: [kubelet, kube-proxy, containerd, crio]}]

  # Without `scale` it only reads.
  resources_scale:
    rules:
      - name: scale a workload
        action: require_approval
        reason: This can take a service down, remove a StatefulSet's members, or start many pods at a cost.
        conditions: [{path: args.scale, op: exists, value: true}]
        unless:
          - {path: args.kind, op: eq, value: Deployment}
          - {path: args.scale, op: gte, value: 1}
          - {path: args.scale, op: lte, value: 10}
          - not: {path: args.namespace, op: regex, value: '^$|^(kube|openshift)-|-system$'}
          - not: {path: args.namespace, op: regex, value: *production}
          - any_of:
              - {path: args.context, op: exists, value: false}
              - not: {path: args.context, op: regex, value: *production}
    limits: [*writes]

  pods_exec:
    rules:
      - name: run a command in a pod
        action: require_approval
        reason: The command has the pod's data, credentials and network, and what it does cannot be undone.
    limits: [*commands]
  pods_run:
    rules:
      - name: run an image
        action: require_approval
        reason: The image runs inside the cluster's network. With `port` it gets a Service, and on OpenShift a public route.
    limits: [*commands]
  resources_create_or_update:
    rules:
      - name: apply a manifest
        action: require_approval
        reason: This creates or overwrites every object in the manifest, and keeps no copy of what was there.
      - name: grant access
        action: require_approval
        reason: The manifest seems to give rights in the cluster, or a pod access to its node.
        conditions:
          - path: args.resource
            op: regex
            value: >-
              (?x) (rbac\.authorization|admissionregistration|certificates)\.k8s\.io
              | \b(hostPath|(privileged|hostPID|hostIPC|hostNetwork)["']?\s*:\s*true)\b
      - name: apply a Secret
        action: require_approval
        reason: The answer shows the agent the whole Secret, with the values that it already has.
        conditions: [{path: args.resource, op: regex, value: '(?i)\bkind["'']?\s*:\s*["'']?secret\b'}]
    limits: [*writes]
  helm_install:
    rules:
      - name: install a chart
        action: require_approval
        reason: A chart can create any object, roles included, and the call does not show what is in it.
    limits: [*commands]

  pods_delete:
    rules:
      - name: delete a pod
        action: require_approval
        reason: Its work and local files are lost, and it comes back only if a controller owns it.
    limits: [*writes]
  resources_delete:
    rules:
      - name: delete a resource
        action: require_approval
        reason: The object is gone for good, with all that it owns.
      - name: delete stored data
        action: require_approval
        reason: Deleting a namespace, a definition or a volume also deletes everything in it.
        conditions:
          - {path: args.kind, op: regex, value: '(?i)^(namespace|project|customresourcedefinition|persistentvolume(claim)?)$'}
    limits: [*writes]
  helm_uninstall:
    rules:
      - name: uninstall a release
        action: require_approval
        reason: Every object of the release is deleted, and that can include its volumes.
    limits: [*writes]

all_tools:
  deny_if:
    - name: plain names
      conditions:
        - any_of:
            - {path: args.namespace, op: regex, value: *syntax}
            - {path: args.name, op: regex, value: *syntax}
            - {path: args.kind, op: regex, value: *syntax}
      on_deny: Give a plain namespace, name and kind, without slashes or spaces

prompts:
  cluster-health-check: {}
