@echo off
rem For Windows. Copy this to %USERPROFILE%\risk, once `regimecl retrain SOURCE... --store` has made the store there.
rem In that call, put a source such as "yahoo:^GSPC" in double quotes. Then, with a time after the last close,
rem which for currencies and crypto is midnight UTC:
rem schtasks /create /tn regimecl /sc daily /st 02:30 /tr "\"%USERPROFILE%\risk\nightly.cmd\""
"%USERPROFILE%\regimecl\.venv\Scripts\regimecl.exe" retrain --store "%USERPROFILE%\risk\store" --existing --config "%USERPROFILE%\risk\nightly.toml" --json-logs 2>> "%USERPROFILE%\risk\nightly.jsonl"
