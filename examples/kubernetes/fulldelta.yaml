apiVersion: v1
kind: ConfigMap
metadata:
  name: fulldelta-erp
data:
  producer.yaml: |
    name: erp
    state: s3://feeds/fulldelta
    memory: 128MiB
    timeout: 2h
    connections:
      shop: ${SHOP_URL}
    kafka:
      brokers: ${BROKERS}
    defaults:
      source: {connection: shop}
    tables:
      orders: {source: {table: orders}}
      customers: {source: {table: customers}}
      products: {source: {table: products}}
      prices: {source: {table: prices}}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: fulldelta-erp
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid # an overlap does no harm, but reads the tables twice
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 4 # the N of --worker
      parallelism: 4
      backoffLimitPerIndex: 3
      podFailurePolicy:
        rules:
          - action: Ignore # a drained node uses up no try
            onPodConditions:
              - {type: DisruptionTarget, status: "True"}
          - action: FailIndex # these need a person; any other code is retried
            onExitCodes: {containerName: producer, operator: In, values: [4, 5, 10]}
      template:
        spec:
          restartPolicy: Never
          # serviceAccountName: fulldelta    for a role in place of keys
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: producer
              image: registry.example.com/fulldelta:VERSION
              args: [run, --json, --log-format=json, "--worker=$(WORKER)/4", "--batch=$(JOB)"]
              env:
                - name: WORKER
                  valueFrom:
                    fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
                - name: JOB # the same in every try
                  valueFrom:
                    fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}
              envFrom:
                - secretRef: {name: fulldelta-erp}
              resources:
                requests: {cpu: "1", memory: 256Mi, ephemeral-storage: 4Gi}
                limits: {memory: 256Mi, ephemeral-storage: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: config, mountPath: /etc/fulldelta, readOnly: true}
                - {name: temp, mountPath: /tmp}
          volumes:
            - name: config
              configMap: {name: fulldelta-erp}
            - name: temp # for sorting the largest table
              emptyDir: {}
