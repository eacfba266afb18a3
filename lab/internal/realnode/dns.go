package realnode

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// serveDNS answers for Services and nothing else, so that a stop hook finds offramp by name.
func serveDNS(ctx context.Context, kube client.Reader) error {
	socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp", net.JoinHostPort(Gateway, "53"))
	if err != nil {
		return fmt.Errorf("serve the cluster's DNS: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			var query dnsmessage.Message
			if query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
				continue
			}
			if reply, err := answer(ctx, kube, query.ID, query.Questions[0]).Pack(); err == nil {
				_, _ = socket.WriteTo(reply, from)
			}
		}
	}()
	return nil
}

func answer(ctx context.Context, kube client.Reader, id uint16, question dnsmessage.Question) *dnsmessage.Message {
	reply := &dnsmessage.Message{Header: dnsmessage.Header{ID: id, Response: true, Authoritative: true}, Questions: []dnsmessage.Question{question}}
	var service corev1.Service
	if host, ours := strings.CutSuffix(question.Name.String(), ".svc.cluster.local."); ours && strings.Count(host, ".") == 1 {
		name, namespace, _ := strings.Cut(host, ".")
		_ = kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &service)
	}
	switch address, _ := netip.ParseAddr(service.Spec.ClusterIP); {
	case !address.Is4():
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 5},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	return reply
}
