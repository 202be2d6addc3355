from tsflow.cli.main import main

main()
