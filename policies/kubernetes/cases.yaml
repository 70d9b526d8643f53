policy: policy.yaml
cases:
  # Reads
  - {tool: pods_list_in_namespace, arguments: {namespace: shop}, expect: allowed}
  - {tool: pods_log, arguments: {name: web-0, namespace: shop}, expect: allowed}
  - {tool: resources_get, arguments: {kind: ClusterRole, name: "system:node"}, expect: allowed}
  - {tool: resources_list, arguments: {kind: SealedSecret}, expect: allowed}
  - {tool: nodes_log, arguments: {query: kubelet}, expect: allowed}
  - tool: nodes_log
    arguments: {query: "/kubernetes/audit.log"}
    expect: {outcome: asked, rule: "read a node's files"}
  - {prompt: cluster-health-check, expect: allowed}

  # Credentials
  - {tool: configuration_view, expect: hidden}
  - {tool: resources_get, arguments: {kind: Secret, name: db}, expect: {outcome: denied, rule: no secrets}}
  - {tool: resources_get, arguments: {kind: secret, name: db}, expect: {outcome: denied, rule: no secrets}}
  - {tool: resources_list, arguments: {kind: Secret}, expect: {outcome: denied, rule: no secrets}}
  - {tool: resources_list, arguments: {kind: OAuthAccessToken}, expect: {outcome: denied, rule: no secrets}}
  - tool: resources_list
    arguments: {kind: ConfigMap, namespace: shop/secrets}
    expect: {outcome: denied, rule: plain names}
  - {tool: nodes_stats_summary, arguments: {name: "../namespaces"}, expect: {outcome: denied, rule: plain names}}

  # Scaling
  - {tool: resources_scale, arguments: {kind: StatefulSet, name: db}, expect: allowed}
  - {tool: resources_scale, arguments: {kind: Deployment, namespace: shop, scale: 3}, expect: allowed}
  - tool: resources_scale
    arguments: {kind: Deployment, namespace: shop, scale: 0}
    expect: {outcome: asked, rule: scale a workload}
  - tool: resources_scale
    arguments: {kind: Deployment, namespace: shop, scale: 11}
    expect: {outcome: asked, rule: scale a workload}
  - tool: resources_scale
    arguments: {kind: StatefulSet, namespace: shop, scale: 3}
    expect: {outcome: asked, rule: scale a workload}
  - tool: resources_scale
    arguments: {kind: Deployment, namespace: kube-system, scale: 1}
    expect: {outcome: asked, rule: scale a workload}
  - tool: resources_scale
    arguments: {kind: Deployment, namespace: shop-prod, scale: 1}
    expect: {outcome: asked, rule: scale a workload}
  - {tool: resources_scale, arguments: {kind: Deployment, scale: 3}, expect: {outcome: asked, rule: scale a workload}}

  # Running, applying and deleting
  - {tool: pods_exec, arguments: {command: [ls]}, expect: {outcome: asked, rule: run a command in a pod}}
  - {tool: pods_run, arguments: {image: nginx}, expect: {outcome: asked, rule: run an image}}
  - tool: resources_create_or_update
    arguments: {resource: "apiVersion: v1\nkind: ConfigMap"}
    expect: {outcome: asked, rule: apply a manifest}
  - tool: resources_create_or_update
    arguments: {resource: "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding"}
    expect: {outcome: asked, rule: apply a manifest + grant access}
  - tool: resources_create_or_update
    arguments: {resource: "{\"kind\": \"Pod\", \"spec\": {\"hostPID\": true}}"}
    expect: {outcome: asked, rule: apply a manifest + grant access}
  - tool: resources_create_or_update
    arguments: {resource: "{\"apiVersion\": \"v1\", \"kind\": \"Secret\"}"}
    expect: {outcome: asked, rule: apply a manifest + apply a Secret}
  - {tool: helm_install, arguments: {chart: stable/grafana}, expect: {outcome: asked, rule: install a chart}}
  - {tool: helm_uninstall, arguments: {name: grafana}, expect: {outcome: asked, rule: uninstall a release}}
  - {tool: pods_delete, arguments: {name: web-0}, expect: {outcome: asked, rule: delete a pod}}
  - {tool: resources_delete, arguments: {kind: Service, name: web}, expect: {outcome: asked, rule: delete a resource}}
  - tool: resources_delete
    arguments: {kind: Namespace, name: shop}
    expect: {outcome: asked, rule: delete a resource + delete stored data}

  # Limits
  - name: "30 writes in a minute"
    tool: resources_scale
    arguments: {kind: Deployment, namespace: shop, scale: 2}
    after: "2m"
    repeat: 30
    expect: allowed
  - name: one more
    tool: resources_scale
    arguments: {kind: Deployment, namespace: shop, scale: 2}
    expect: {outcome: limited, rule: writes}
  - {tool: resources_create_or_update, approve: true, expect: {outcome: limited, rule: writes}}
  - {tool: pods_delete, approve: true, expect: {outcome: limited, rule: writes}}
  - {tool: resources_delete, approve: true, expect: {outcome: limited, rule: writes}}
  - {tool: helm_uninstall, approve: true, expect: {outcome: limited, rule: writes}}
  - name: "10 commands in a minute"
    tool: pods_exec
    arguments: {command: [ls]}
    after: "2m"
    repeat: 10
    approve: true
    expect: asked
  - name: one more
    tool: pods_exec
    arguments: {command: [ls]}
    approve: true
    expect: {outcome: limited, rule: commands}
  - {tool: pods_run, approve: true, expect: {outcome: limited, rule: commands}}
  - {tool: helm_install, approve: true, expect: {outcome: limited, rule: commands}}
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}

  # Production, by namespace or context
  - {tool: resources_scale, arguments: {kind: Deployment, namespace: shop, scale: 2, context: prod-eu}, after: 10m, expect: {outcome: asked, rule: scale a workload}}
  - {tool: resources_scale, arguments: {kind: Deployment, namespace: shop, scale: 2, context: EU-Production}, expect: {outcome: asked, rule: scale a workload}}
  - {tool: resources_scale, arguments: {kind: Deployment, namespace: product-prod, scale: 2}, expect: {outcome: asked, rule: scale a workload}}
  - {tool: resources_scale, arguments: {kind: Deployment, namespace: production, scale: 2}, expect: {outcome: asked, rule: scale a workload}}
  - {tool: resources_scale, arguments: {kind: Deployment, namespace: product-dev, scale: 2}, expect: allowed}
  - {tool: resources_scale, arguments: {kind: Deployment, namespace: shop, scale: 2, context: dev-eu}, expect: allowed}
