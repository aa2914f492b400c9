# Makes a ClusterServiceVersion from the chart's objects.

def all_of($kind): .[] | select(.kind == $kind);

first(all_of("Deployment")) as $deployment
| $deployment.spec.template.spec as $pod
| def rules_of($kind): [all_of($kind + "Binding").roleRef.name] as $bound
    | [all_of($kind) | select(.metadata.name | IN($bound[])) | {serviceAccountName: $pod.serviceAccountName, rules}];
{
  apiVersion: "operators.coreos.com/v1alpha1",
  kind: "ClusterServiceVersion",
  metadata: {
    name: "etcd-operator.v\($version)",
    labels: ([$architectures | split(" ")[] | {"operatorframework.io/arch.\(.)": "supported"}] | add),
    annotations: {
      "alm-examples": ([$example] | tojson),
      capabilities: "Full Lifecycle",
      categories: "Database",
      containerImage: $pod.containers[0].image
    }
  },
  spec: {
    version: $version,
    displayName: "etcd-operator",
    description: "Creates, scales, heals, upgrades, secures, backs up and restores etcd clusters.",
    provider: {name: "etcd-operator"},
    keywords: ["etcd", "database"],
    minKubeVersion: "1.32.0",
    installModes: [("OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces") | {type: ., supported: (. == "AllNamespaces")}],
    customresourcedefinitions: {owned: [all_of("CustomResourceDefinition") | {
      name: .metadata.name,
      kind: .spec.names.kind,
      displayName: .spec.names.kind,
      version: .spec.versions[0].name,
      description: .spec.versions[0].schema.openAPIV3Schema.description
    }]},
    install: {strategy: "deployment", spec: {
      clusterPermissions: rules_of("ClusterRole"),
      permissions: rules_of("Role"),
      deployments: [{name: $deployment.metadata.name, spec: $deployment.spec}]
    }}
  }
}
