"""Files on this machine, on SFTP servers and in S3, behind one streaming interface."""
