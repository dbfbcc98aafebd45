# One run on a cluster of its own, for KubeRay 1.7. Push the image of deploy/Dockerfile to your registry and
# name it below. The operator makes the token. The result is in the log:
#
#   kubectl apply -f deploy/rayjob.yaml
#   kubectl logs --follow job/bidspan
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: bidspan
spec:
  entrypoint: bidspan learn weiss-i1 --address auto --json
  activeDeadlineSeconds: 3600
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      # The head offers no processors, so it runs the coordinator and no actors.
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          securityContext: &user
            runAsNonRoot: true
          containers:
            - name: head
              image: &image bidspan:0.2.0
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {cpu: "2", memory: 4Gi}
    workerGroupSpecs:
      - groupName: workers
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            securityContext: *user
            containers:
              - name: worker
                image: *image
                resources:
                  requests: {cpu: "2", memory: 4Gi}
                  limits: {cpu: "2", memory: 4Gi}
