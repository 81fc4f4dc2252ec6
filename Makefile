.PHONY: test lint bench

console := crates/console/web

# A suite whose server is missing is reported as skipped, and fails when CI=true.
test:
	@scripts/install-test-tools || echo "Some test tools are missing; their suites will be skipped."
	cargo test --workspace --locked --no-fail-fast
	@if command -v "$${CHROMIUM:-chromium}" >/dev/null || [ -n "$$CI" ]; then npm test --prefix $(console); \
	else echo "SKIPPED: the console's journeys; sudo apt-get install chromium"; fi

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	flake8 --max-line-length 120 --exclude node_modules crates
	cd crates/drawgate/tests/peers && npx --no-install eslint .
	npm run typecheck --prefix $(console)
	npm run lint --prefix $(console)
	scripts/lint-deploy

bench:
	cargo build --release --locked -p drawgate -p drawgate-bench
	target/release/drawgate-bench
