# twemproxy in front of three Venn primaries. Keys with the same {tag} go to the same shard.
venn:
  listen: 127.0.0.1:22121
  redis: true
  hash: fnv1a_64
  hash_tag: "{}"
  distribution: ketama
  # Venn is a store, not a cache: the keys of a shard that is down must not go to another.
  auto_eject_hosts: false
  timeout: 10000
  # Keys are placed by the names, so an address may change after a failover.
  servers:
    - 127.0.0.1:7001:1 shard1
    - 127.0.0.1:7002:1 shard2
    - 127.0.0.1:7003:1 shard3
