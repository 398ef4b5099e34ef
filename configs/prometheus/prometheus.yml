# A whole configuration for Prometheus. To add scalerd to yours, copy the two entries.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: scalerd # ScalerdDown looks for this name
    scrape_interval: 15s
    static_configs:
      # List a standby here too. Give each further cluster its own entry, with a label such as cluster.
      - targets: ["127.0.0.1:9742"]
    # For a daemon that runs with --web-config-file:
    # scheme: https
    # tls_config:
    #   ca_file: ca.pem
    # basic_auth:
    #   username: prometheus
    #   password_file: password
