version: 1
recipe: fenced
workload: counter
servers: 5
clients: 4
threads: 2
rounds: 1
faults: [drop, expire]
plan:
  - {kind: pause, client: 2, step: {call: hold}, for: 8s}
  - {kind: partition, servers: leader, at: 50ms, for: 3s, silent: true, one-way: true}
timing: {tick: 1s, init-limit: 8, sync-limit: 4, session: 6s, hold: 20ms}
network: {delay: 1ms, jitter: 2ms}
seed: 7
seeds: 40
