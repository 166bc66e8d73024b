@echo off
rem For Windows. Copy this to %USERPROFILE%\risk, once `regimecl retrain SOURCE... --store` has made the store there.
rem In that call, put a source such as "yahoo:^GSPC" in double quotes. Then make a task for each time that your
rem markets need. The file crontab lists them in UTC, and schtasks takes local time:
rem schtasks /create /tn regimecl-0130 /sc daily /st 01:30 /tr "\"%USERPROFILE%\risk\nightly.cmd\""
"%USERPROFILE%\regimecl\.venv\Scripts\regimecl.exe" retrain --store "%USERPROFILE%\risk\store" --existing --config "%USERPROFILE%\risk\nightly.toml" --json-logs 2>> "%USERPROFILE%\risk\nightly.jsonl"
