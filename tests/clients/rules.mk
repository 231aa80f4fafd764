# make test-clients   drives the server with unmodified Redis clients and tools, from Debian and npm

EXPORTER := build/packages/prometheus-redis-exporter
NODE_CLIENTS := build/node-clients

.PHONY: test-clients

test-clients: deps $(EXPORTER) build/packages/redis-server $(NODE_CLIENTS)/installed
	@$(NEED) python3-redis
	+@$(IN_PARALLEL) -s $(OUT)/venn-server
	VENN_SERVER=$(OUT)/venn-server NODE_PATH=$(NODE_CLIENTS)/node_modules /usr/bin/python3 -B tests/clients/clients.py

$(NODE_CLIENTS)/installed: tests/clients/package.json tests/clients/package-lock.json
	@command -v npm >/dev/null || $(NEED) npm
	@mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	@touch $@
