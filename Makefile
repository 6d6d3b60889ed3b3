PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PLAIN := $(VENV)/plain
LOWEST := $(VENV)/lowest
# More than a small machine has cores, since end-to-end tests mostly wait.
WORKERS ?= 4
SEED ?= 1
# Salt's syndic hangs at start-up on Python 3.11.
SALT_PYTHON ?= python3.14
MEASURED := build/measured
# The commit of release 0.1.0, with which every later one must work.
RELEASE := 5c4d072
ARCH ?= $(shell uname -m)
PIP_INSTALL := install --quiet --disable-pip-version-check

.PHONY: demo test test-system test-all test-lowest lint bench bench-real chaos soak reference clean
.PHONY: test-ssh bundle test-bundle packages test-packages test-portable

demo: $(VENV)/.runtime
	$(BIN)/saltern demo

test: lint
	$(BIN)/pytest -n $(WORKERS) $(PYTEST_OPTIONS)

# Needs root, micromamba and the packages in .ci/debian-packages.txt. It changes only throwaway roots.
test-system: $(VENV)/.development $(VENV)/stock/bin/salt $(VENV)/extensions/.installed \
		$(VENV)/release/bin/salt $(VENV)/vault/bin/vault $(VENV)/zypper
	ZYPPER_BIN=$(abspath $(VENV))/zypper/usr/bin \
	RELEASE_BIN=$(abspath $(VENV))/release/bin VAULT_BIN=$(abspath $(VENV))/vault/bin \
	SALT_BIN=$(abspath $(VENV))/stock/bin SALTERN_TEST_EXTENSIONS=$(abspath $(VENV))/extensions \
		$(BIN)/pytest -n $(WORKERS) -m system $(PYTEST_OPTIONS)

# The suite as on FreeBSD: Saltern finds no Linux-only call, and a stand-in for FreeBSD's libc.
test-portable: $(VENV)/.development
	PROBE_PORTABLE=1 PYTHONPATH=$(abspath tests/support/probes) \
		$(BIN)/pytest -n $(WORKERS) -m 'not system and not linux' $(PYTEST_OPTIONS)

# Both suites, with branch coverage. It fails if a registered function is called by no test.
test-all:
	rm -rf $(MEASURED) && mkdir -p $(MEASURED)
	PROBE_COVERAGE=$(MEASURED) $(MAKE) test test-system \
		PYTEST_OPTIONS='-p support.branch_coverage --census=$(MEASURED)/calls'
	PYTHONPATH=tests $(BIN)/python -m support.branch_coverage $(MEASURED)
	PYTHONPATH=tests $(BIN)/python -m support.census $(MEASURED)/calls

# Tests that use each direct dependency, at its lower bound in pyproject.toml. Needs PostgreSQL.
# The pepper client is left out, since it needs an old setuptools.
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest -n $(WORKERS) -m '' -k 'not pepper' $$(grep -v '^#' .ci/lowest-tests.txt)

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Takes over half an hour, nearly all of it the others'. Run it on a quiet machine.
# Each program is installed as a host would have it, in an environment of its own.
bench: $(VENV)/salt/bin/salt $(VENV)/peers/bin/pyinfra
	$(PYTHON) -m venv --clear $(PLAIN)
	$(PLAIN)/bin/pip $(PIP_INSTALL) -c requirements-dev.txt .
	$(PYTHON) benchmarks/speed.py local fleet wan --bin $(PLAIN)/bin --oracle $(VENV)/salt/bin
	$(PYTHON) benchmarks/peers.py --bin $(PLAIN)/bin --peers $(VENV)/peers/bin
	$(PYTHON) benchmarks/over_ssh.py --bin $(PLAIN)/bin --peers $(VENV)/peers/bin

# Needs root, Debian 12, systemd and apt-utils. FORMULAS holds a git clone of each formula that
# benchmarks/real/cases.yaml names. OPTIONS=--help lists more.
bench-real: $(VENV)/.development $(VENV)/salt/bin/salt
	$(if $(FORMULAS),,$(error Name the folder of formulas: make bench-real FORMULAS=DIR))
	$(PYTHON) -m venv --clear $(PLAIN)
	$(PLAIN)/bin/pip $(PIP_INSTALL) -c requirements-dev.txt .
	$(BIN)/python benchmarks/real/compare.py '$(FORMULAS)' --bin $(PLAIN)/bin \
		--oracle $(VENV)/salt/bin $(OPTIONS)

# Needs libfaketime. `make chaos SEED=2` deals other faults. OPTIONS=--help lists more.
chaos: $(VENV)/.runtime
	PYTHONPATH=tests $(BIN)/python -m chaos.run --seed $(SEED) $(OPTIONS)

# Takes half an hour.
soak: $(VENV)/.runtime
	PYTHONPATH=tests $(BIN)/python -m chaos.soak --seed $(SEED)

# Needs micromamba, binutils and xz. `make bundle ARCH=aarch64` also needs that processor's strip.
bundle:
	$(PYTHON) packaging/bundle/build.py $(ARCH)

# Tests the newest archive that `make bundle` has left, or the one that BUNDLE names.
BUNDLE ?= $(shell ls -t dist/saltern-*-linux-$(ARCH).tar.xz | head -1)
test-bundle: $(VENV)/.development $(VENV)/glibc-2.17
	test -f '$(BUNDLE)'
	SALTERN_TEST_BUNDLE='$(BUNDLE)' SALTERN_TEST_OLD_GLIBC=$(VENV)/glibc-2.17 \
		$(BIN)/pytest tests/test_bundle.py tests/test_bundle_upgrade.py $(PYTEST_OPTIONS)
	SALTERN_TEST_BUNDLE='$(BUNDLE)' $(BIN)/pytest -m system tests/salt_ssh/with_bundle.py $(PYTEST_OPTIONS)

# Every conformance case through salt-ssh, and a host with another Python (OTHER_PYTHON), for which
# pip fetches wheels. Needs root, sshd and ansible-core.
OTHER_PYTHON ?= python3.13
test-ssh: $(VENV)/.development $(VENV)/peers/bin/pyinfra
	PATH="$$PATH:$(abspath $(VENV))/peers/bin" SALTERN_TEST_OTHER_PYTHON=$(OTHER_PYTHON) \
		$(BIN)/pytest -n $(WORKERS) --dist=load -m system tests/salt_ssh/slow.py $(PYTEST_OPTIONS)

# Against a real node, where `make test` uses its recorded answers. Needs rabbitmq-server.
.PHONY: test-rabbitmq
test-rabbitmq: $(VENV)/.development
	SALTERN_TEST_RABBITMQ=1 $(BIN)/pytest tests/modules/test_rabbitmq.py $(PYTEST_OPTIONS)

# The console's main paths, which `make test-system` tries in Chromium. Needs firefox-esr.
.PHONY: test-firefox
test-firefox: $(VENV)/.development $(VENV)/marionette
	PYTHONPATH=$(abspath $(VENV))/marionette $(BIN)/pytest tests/system/firefox.py $(PYTEST_OPTIONS)

$(VENV)/marionette: | $(VENV)/.runtime
	$(BIN)/pip $(PIP_INSTALL) --target $@ marionette_driver==3.8.0

# SaltGUI's own pages in Chromium. SALTGUI names the folder `saltgui` of its repository.
.PHONY: test-saltgui
test-saltgui: $(VENV)/.development
	test -f '$(SALTGUI)/index.html'
	SALTERN_TEST_SALTGUI='$(abspath $(SALTGUI))' $(BIN)/pytest -m system tests/system/saltgui.py $(PYTEST_OPTIONS)

# Tests that change a kernel, in an emulated guest. Needs root, mmdebstrap and qemu-system-x86.
# tests/vm/machine.py keeps a guest up between runs.
export VM_DIR ?= build/vm
.PHONY: test-vm
test-vm: $(VM_DIR)/disk.img
	$(BIN)/python tests/vm/machine.py stop
	trap '$(BIN)/python tests/vm/machine.py stop' EXIT INT; \
		$(BIN)/python tests/vm/machine.py test tests/vm $(PYTEST_OPTIONS)

$(VM_DIR)/disk.img: $(wildcard tests/vm/guest/*.*) requirements-dev.txt | $(VENV)/.runtime
	sh tests/vm/guest/build.sh $(VM_DIR) $(BIN)/python

# Wraps the archive that BUNDLE names, or else builds one. Needs dpkg-deb and rpmbuild.
packages: $(VENV)/.runtime
	test -n '$(BUNDLE)' || $(MAKE) bundle
	$(BIN)/python packaging/packages/build.py $(or $(BUNDLE),dist/saltern-*-linux-$(ARCH).tar.xz)

# Needs root, what `make test-system` needs, lintian, logrotate, openrc, rpmlint and shellcheck.
test-packages: $(VENV)/.development $(VENV)/salt-3000/bin/salt
	test -f '$(BUNDLE)'
	SALTERN_TEST_BUNDLE='$(BUNDLE)' SALTERN_TEST_OLD_SALT=$(VENV)/salt-3000/bin \
		$(BIN)/pytest -m system tests/installing $(PYTEST_OPTIONS)

reference: $(VENV)/.development
	$(BIN)/python docs/make_reference.py

clean:
	rm -rf $(VENV) .mypy_cache .ruff_cache .pytest_cache .import_linter_cache .hypothesis

$(VENV)/.runtime: pyproject.toml requirements-dev.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip $(PIP_INSTALL) -c requirements-dev.txt -e '.[api]'
	$(BIN)/python -m compileall -q src
	touch $@

$(VENV)/.development: $(VENV)/.runtime
	$(BIN)/pip $(PIP_INSTALL) -r requirements-dev.txt
	touch $@

$(LOWEST)/.installed: .ci/lowest_versions.py $(VENV)/.runtime
	$(PYTHON) -m venv --clear --without-pip $(LOWEST)
	$(BIN)/python .ci/lowest_versions.py > $(LOWEST)/constraints.txt
	$(BIN)/pip --python $(LOWEST)/bin/python $(PIP_INSTALL) --no-compile -c $(LOWEST)/constraints.txt \
		-e '.[api,devices,git,postgresql]' fakenos httpx hypothesis pytest-timeout pytest-xdist
	touch $@

$(VENV)/salt/bin/salt:
	$(PYTHON) -m venv $(VENV)/salt
	$(VENV)/salt/bin/pip $(PIP_INSTALL) salt==3008.4

$(VENV)/stock/bin/salt:
	$(SALT_PYTHON) -m venv $(VENV)/stock
	$(VENV)/stock/bin/pip $(PIP_INSTALL) salt==3008.4

# Without the history, as in a shallow clone, it builds nothing and its tests are skipped.
$(VENV)/release/bin/salt:
	if git cat-file -e '$(RELEASE)^{commit}' 2>/dev/null; then \
		$(PYTHON) -m venv --clear $(VENV)/release && \
		git archive --output=$(VENV)/release/source.tar $(RELEASE) && \
		mkdir $(VENV)/release/source && \
		tar -xf $(VENV)/release/source.tar -C $(VENV)/release/source && \
		$(VENV)/release/bin/pip $(PIP_INSTALL) -c $(VENV)/release/source/requirements-dev.txt \
			'$(abspath $(VENV))/release/source[postgresql]'; \
	fi

$(VENV)/peers/bin/pyinfra:
	$(PYTHON) -m venv $(VENV)/peers
	$(VENV)/peers/bin/pip $(PIP_INSTALL) pyinfra ansible-core

$(VENV)/extensions/.installed: tests/system/extensions.txt $(VENV)/.runtime
	$(BIN)/pip $(PIP_INSTALL) --upgrade --no-deps --target $(VENV)/extensions -r $<
	touch $@

$(VENV)/salt-3000/bin/salt: | $(VENV)/.runtime
	micromamba create -q -y -p $(abspath $(VENV))/salt-3000 --override-channels -c conda-forge \
		python=2.7 pip wheel futures 'jinja2<3' 'msgpack-python<1' psutil pycrypto pyyaml pyzmq requests
	$(@D)/pip $(PIP_INSTALL) setuptools==44.1.1 singledispatch backports_abc
	$(@D)/pip $(PIP_INSTALL) --no-deps salt==3000

$(VENV)/vault/bin/vault: | $(VENV)/.runtime
	micromamba create -q -y -p $(abspath $(VENV))/vault --override-channels -c conda-forge vault=2.0.1

# Debian cannot install it beside dnf's plugins: both have a `needs-restarting`.
$(VENV)/zypper: | $(VENV)/.runtime
	cd $(VENV) && apt-get download -qq zypper && dpkg-deb --extract zypper_*.deb zypper && rm zypper_*.deb

$(VENV)/glibc-2.17: | $(VENV)/.runtime
	micromamba create -q -y -p $(abspath $@) --override-channels -c conda-forge \
		sysroot_linux-$(subst x86_,,$(ARCH))=2.17 patchelf
