BIN := .venv/bin
READY := .venv/.ready

.PHONY: eval test lint wheel browser kernels bench growth demo setup

eval: $(READY)  ## Gate demo:trained against demo:early. Add options with ARGS="..."
	$(BIN)/pytest eval_suites/ $(ARGS)

test: $(READY)  ## Everything that CI checks
	$(MAKE) --jobs=2 --no-print-directory kernels lint wheel browser
	$(BIN)/pytest tests -n 2 $(ARGS)

# Genesis stores its kernels only at exit, so without this each test process would compile them.
kernels: $(READY)
	$(BIN)/python -c "import pytest_rollout as r; \
		list(r.Engine().run([r.Job(r.PickPlace(), r.open_policy('demo:expert'), 0)]))"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: $(READY)  ## Build the wheel, and use its base install outside the checkout
	bash scripts/check_wheel.sh

browser:  # The report's tests open it in Chromium.
	bash scripts/browser.sh

bench: $(READY)  ## Time it beside LeRobot's evaluator and orbit-eval. Name rows with ARGS="..."
	PATH="$$PATH:$(BIN)" uv pip install --quiet --python $(BIN)/python --group bench
	PYTHONPATH=tests $(BIN)/python -m benchmarks.run $(ARGS)

growth: $(READY)  ## Time every command at three sizes. Name cases with ARGS="..."
	PYTHONPATH=tests $(BIN)/python -m benchmarks.growth $(ARGS)

demo: $(READY)  ## Record and train demo:trained and demo:early again
	rm -rf build/demo
	$(BIN)/python -m pytest_rollout.demo.recipe build/demo

setup: $(READY)

$(READY): pyproject.toml constraints.txt scripts/setup.sh
	bash scripts/setup.sh
	touch $@
