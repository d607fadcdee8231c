from synrank.cli.main import main

main()
