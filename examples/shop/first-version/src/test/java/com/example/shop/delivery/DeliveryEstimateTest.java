package com.example.shop.delivery;

import static org.junit.Assert.assertEquals;

import java.time.LocalDate;
import org.junit.Test;

public class DeliveryEstimateTest {
    @Test
    public void expressArrivesTomorrow() {
        DeliveryEstimate estimate = new DeliveryEstimate(LocalDate.of(2025, 6, 2));
        assertEquals("Arrives tomorrow", estimate.label(ShippingMethod.EXPRESS));
    }

    @Test
    public void standardTakesThreeDays() {
        DeliveryEstimate estimate = new DeliveryEstimate(LocalDate.of(2025, 6, 2));
        assertEquals("Arrives 6/5", estimate.label(ShippingMethod.STANDARD));
    }

    @Test
    public void crossesTheEndOfAMonth() {
        DeliveryEstimate estimate = new DeliveryEstimate(LocalDate.of(2025, 6, 28));
        assertEquals("Arrives 7/1", estimate.label(ShippingMethod.STANDARD));
    }
}
