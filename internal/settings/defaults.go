package settings

import "time"

// Default returns the settings that apply where nothing else is said.
func Default() Settings {
	return Settings{
		Listen:    ":8080",
		Mode:      ModeEnforce,
		Cordon:    CordonImmediately,
		Settle:    Settle{CLB: 15 * time.Second, NLB: 120 * time.Second, ALB: 30 * time.Second, DNSTTL: time.Minute},
		ReleaseAt: ReleaseAt{Node: Drained, Pod: Quiet},

		Protect:          ProtectLabelled,
		Presets:          []PresetName{IngressNginx, Traefik, EnvoyGateway},
		CorrectBalancers: true, DataPlane: DataPlaneAuto,
		WarmUp:        10 * time.Second,
		ServiceLimits: ServiceLimits{MaxSettle: 3 * time.Minute},

		Holds: Holds{
			Eviction:           10 * time.Minute,
			Rollout:            8 * time.Minute,
			LifecycleHook:      15 * time.Minute,
			Autoscaler:         100 * time.Second,
			TerminationHandler: 90 * time.Second,
			CauseGrace:         10 * time.Second,
			ReplacementGrace:   10 * time.Second,
			WithdrawAfter:      30 * time.Second,
		},
		Webhooks: Webhooks{
			Enabled: true, Listen: ":9443", CertDir: "/etc/offramp/certs", HoldDeletes: true,
			Name: "offramp", CertLifetime: 365 * 24 * time.Hour, CheckInterval: time.Minute,
		},
		StopHook: StopHook{
			Listen:        ":8081",
			Cap:           4 * time.Minute,
			KubeProxyLag:  3 * time.Second,
			ExitAllowance: 30 * time.Second,
		},
		Placeholder: Placeholder{Image: "registry.k8s.io/pause:3.10", CPU: "1m", Memory: "16Mi"},
		AWS: AWS{
			CallsPerSecond:    4,
			Burst:             20,
			CallTimeout:       10 * time.Second,
			PollInterval:      2 * time.Second,
			IdleInterval:      30 * time.Second,
			MaxReadAge:        15 * time.Second,
			DiscoveryInterval: 5 * time.Minute,
		},
		AutoScaling: AutoScaling{
			Enabled: true, HookName: "offramp", PollInterval: 10 * time.Second, CreateHook: true, HeartbeatTimeout: time.Minute,
		},
		Notices:        Notices{MaintenanceLead: 30 * time.Minute, RebalanceAtOnce: 1, RebalanceLimit: 30 * time.Minute},
		LongJobs:       LongJobs{Limit: 90 * time.Minute},
		Pacing:         Pacing{NodesAtOnce: 1},
		Serving:        Serving{LaunchLimit: 10 * time.Minute},
		APIAuth:        true,
		Doctor:         Doctor{Enabled: true, Interval: 5 * time.Minute},
		History:        History{MaxAge: 7 * 24 * time.Hour, MaxCount: 1000},
		LeaderElection: LeaderElection{Enabled: true, LeaseDuration: 15 * time.Second},
	}
}
