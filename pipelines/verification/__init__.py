"""Decides from the files and the checks alone whether a change is verified.

Everything here takes values and returns values, so it works without a run. To check a commit:

    environment = detect_environment(source, settings)
    baseline = await run_baseline(workspaces, source, environment)
"""
