from streamcluster_cli.main import main

main()
