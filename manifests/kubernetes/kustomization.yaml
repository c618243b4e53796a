# Edit threadsmith.yml and the image, put your secrets in .env beside this file, then: kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: threadsmith
resources: [namespace.yaml, deployment.yaml, runs-deployment.yaml, service.yaml, disruption-budget.yaml]
images:
  - name: threadsmith
    newName: registry.example.com/threadsmith
    newTag: 0.1.0
# Their names end in a hash of the content, so a change to either replaces the pods.
configMapGenerator:
  - name: threadsmith
    files: [threadsmith.yml]
secretGenerator:
  - name: threadsmith
    envs: [.env]
