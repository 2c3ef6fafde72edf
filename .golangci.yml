version: "2"
run:
  tests: true
  timeout: 8m
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gochecknoinits
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - usetesting
    - wastedassign
  settings:
    staticcheck:
      dot-import-whitelist: [temblor/agent/apptest]
    misspell:
      locale: ""
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        codec:
          files: ["${base-path}/codec/**"]
          deny:
            - {pkg: temblor/pipeline, desc: codec is the lowest layer}
            - {pkg: temblor/ingest, desc: codec is the lowest layer}
            - {pkg: temblor/egress, desc: codec is the lowest layer}
            - {pkg: temblor/agent, desc: codec is the lowest layer}
            - {pkg: temblor/bench, desc: codec is the lowest layer}
        pipeline:
          files: ["${base-path}/pipeline/**"]
          deny:
            - {pkg: temblor/ingest, desc: pipeline imports only codec}
            - {pkg: temblor/egress, desc: pipeline imports only codec}
            - {pkg: temblor/agent, desc: pipeline imports only codec}
            - {pkg: temblor/bench, desc: pipeline imports only codec}
        ingest:
          files: ["${base-path}/ingest/**"]
          deny:
            - {pkg: temblor/egress, desc: ingest and egress never import each other}
            - {pkg: temblor/agent, desc: agent wires the connectors}
            - {pkg: temblor/bench, desc: nothing imports bench}
        egress:
          files: ["${base-path}/egress/**"]
          deny:
            - {pkg: temblor/ingest, desc: ingest and egress never import each other}
            - {pkg: temblor/agent, desc: agent wires the connectors}
            - {pkg: temblor/bench, desc: nothing imports bench}
        agent:
          files: ["${base-path}/agent/**"]
          deny:
            - {pkg: temblor/bench, desc: nothing imports bench}
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
