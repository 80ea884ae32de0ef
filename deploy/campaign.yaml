# One campaign as a Kubernetes Indexed Job. Each pod leaves its export on a shared volume; merge them with
# `kinfuzz import /work/shard-*.jsonl`. A pod that is restarted goes on where it stopped.
apiVersion: batch/v1
kind: Job
metadata:
  name: kinfuzz-campaign
spec:
  completionMode: Indexed
  completions: 8 # as SHARDS
  parallelism: 8
  template:
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
      containers:
        - name: kinfuzz
          image: REGISTRY/kinfuzz:TAG # yours, built from the Dockerfile
          imagePullPolicy: IfNotPresent
          command: [sh, -ec]
          args:
            - |
              shard=`expr "$JOB_COMPLETION_INDEX" + 1`
              export KINFUZZ_STATE="/work/state-$shard"
              kinfuzz fuzz --on "$RELEASE" --time 2h --shard "$shard/$SHARDS" >/dev/null
              kinfuzz export --no-campaigns "/work/shard-$shard.jsonl"
          env:
            - { name: SHARDS, value: "8" }
            - { name: RELEASE, value: torch==2.16.0 }
          resources:
            # For a GPU, add `nvidia.com/gpu: 1` here and `--device cuda` above.
            limits: { cpu: "4", memory: 16Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: work, mountPath: /work }
            - { name: cache, mountPath: /cache }
      volumes:
        - name: work
          persistentVolumeClaim: { claimName: kinfuzz } # ReadWriteMany
        - name: cache
          emptyDir: {}
