package service

import "github.com/zksim/zksim/sim/internal/ensemble"

func (s *Service) Server(id ensemble.ID) *ensemble.Server { return s.ensemble.Server(id) }
