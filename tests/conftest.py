def pytest_unconfigure(config):
    """Ends the run with one line that scripts can read."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        passed, failed, errors = (len(reporter.stats.get(key, [])) for key in ("passed", "failed", "error"))
        print(f"{passed} passed, {failed + errors} failed")
